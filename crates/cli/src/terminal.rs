//! The caller's own terminal.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::termios::{self, OptionalActions, Termios};

const DEFAULT_SIZE: (u16, u16) = (24, 80);

/// The terminal's settings, while it is meant to be raw.
static ORIGINAL: Mutex<Option<Termios>> = Mutex::new(None);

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
    let mut original = original();
    if original.is_none() && owns_stdin() {
        *original = termios::tcgetattr(io::stdin()).ok();
    }
    set_raw(original.as_ref());
}

pub fn is_raw() -> bool {
    original().is_some()
}

/// Makes it raw again if it was, since a shell has had it meanwhile.
pub fn renew() {
    set_raw(original().as_ref());
}

pub fn while_restored(work: impl FnOnce()) {
    let original = original();
    set(original.as_ref());
    work();
    set_raw(original.as_ref());
}

pub fn restore() {
    set(original().take().as_ref());
}

fn original() -> MutexGuard<'static, Option<Termios>> {
    ORIGINAL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn set_raw(original: Option<&Termios>) {
    let mut raw = original.cloned();
    raw.iter_mut().for_each(Termios::make_raw);
    set(raw.as_ref());
}

fn set(settings: Option<&Termios>) {
    if let Some(settings) = settings.filter(|_| owns_stdin()) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, settings);
    }
}

/// A background job would be stopped for changing its terminal.
fn owns_stdin() -> bool {
    let foreground = termios::tcgetpgrp(io::stdin());
    io::stdin().is_terminal()
        && foreground.map_or(true, |group| group == rustix::process::getpgrp())
}
