//! One line about a slow step of the library's, shown only on a terminal.

use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;

static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn show(line: Option<&str>) {
    let mut spinner = SPINNER.lock().unwrap_or_else(PoisonError::into_inner);
    match line {
        Some(line) => {
            spinner.get_or_insert_with(ProgressBar::new_spinner).set_message(line.to_owned())
        }
        None => spinner.take().iter().for_each(ProgressBar::finish_and_clear),
    }
}
