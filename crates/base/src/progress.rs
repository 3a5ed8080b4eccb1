//! One line about a slow step, for a program that wants to show it.

use std::sync::OnceLock;

use crate::text::printable;

static SHOW: OnceLock<fn(Option<&str>)> = OnceLock::new();

/// Takes the line away when it is dropped.
pub struct Line;

/// Names what shows a line about a slow step, and takes it away again when it is given nothing.
pub fn report_progress_with(show: fn(Option<&str>)) {
    let _ = SHOW.set(show);
}

impl Line {
    pub fn show(&self, text: &str) {
        SHOW.get().inspect(|show| show(Some(&printable(text))));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        SHOW.get().inspect(|show| show(None));
    }
}
