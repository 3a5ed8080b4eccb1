//! A process's output: read from its pipes, sent to its caller and kept in its logs.

mod log;
mod pump;

pub use self::log::{Log, Place};
pub use self::pump::{Outputs, Sink, Source};
