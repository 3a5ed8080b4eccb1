//! The caller's own terminal.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use rustix::termios::{self, OptionalActions, Termios};

const DEFAULT_SIZE: (u16, u16) = (24, 80);

static ORIGINAL: OnceLock<Termios> = OnceLock::new();

/// Whether a person is at both stdin and stdout.
pub fn is_interactive() -> bool {
    io::stdout().is_terminal() && owns_stdin()
}

/// Rows and columns.
pub fn size() -> (u16, u16) {
    let size = termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin()));
    let size = size.map(|size| (size.ws_row, size.ws_col)).ok();
    size.filter(|(rows, columns)| *rows > 0 && *columns > 0).unwrap_or(DEFAULT_SIZE)
}

/// Lets every key through, Ctrl-C and Ctrl-Z too, for the sandbox's terminal to act on.
pub fn make_raw() {
    if let Ok(original) = termios::tcgetattr(io::stdin())
        && owns_stdin()
    {
        let mut raw = ORIGINAL.get_or_init(|| original).clone();
        raw.make_raw();
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw);
    }
}

pub fn restore() {
    if let Some(original) = ORIGINAL.get() {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, original);
    }
}

/// A background job would be stopped for changing its terminal.
fn owns_stdin() -> bool {
    let foreground = termios::tcgetpgrp(io::stdin());
    io::stdin().is_terminal()
        && foreground.map_or(true, |group| group == rustix::process::getpgrp())
}
