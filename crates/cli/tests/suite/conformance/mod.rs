//! What every provider must do alike.

mod attach;
mod background;
mod commands;
mod files;
mod output;
pub mod terminal;
mod watch;
