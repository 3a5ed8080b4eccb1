//! What every provider must do alike.

mod background;
mod commands;
mod files;
mod output;
mod terminal;
