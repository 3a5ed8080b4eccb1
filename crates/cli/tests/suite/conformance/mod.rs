//! What every provider must do alike.

mod commands;
