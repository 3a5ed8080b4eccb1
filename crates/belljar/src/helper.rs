//! For a program that is its own helper binary, as the `belljar` command is.

use std::ffi::OsString;

pub use belljar_base::progress::report_progress_with;
use belljar_image::{UNPACK_ARGUMENT, serve_unpack};
pub use belljar_jail::process::release_free_memory;
use belljar_jobs::{HOOKS, deploy};
use belljar_provider::LAUNCHER_ARGUMENT;
use belljar_provider::remote::{GUEST_ARGUMENT, serve_guest};
pub use belljar_provider::{Warden, dismiss_launcher, fork_launcher};
use belljar_sandbox::{KEEPER_ARGUMENT, keep};
use belljar_storage::owners::{COPIER_ARGUMENT, RootCopy};

/// Plays the part that the program's arguments name, and returns if they name none. It forks, so
/// call it before any thread exists. `launch` calls `belljar_guest::launch::<Warden>`.
pub fn play_part(arguments: &[OsString], launch: fn() -> !) {
    match arguments {
        [part] if part == LAUNCHER_ARGUMENT => launch(),
        [part, rest @ ..] if part == KEEPER_ARGUMENT => keep(rest, HOOKS, launch, deploy::resident),
        [part, rest @ ..] if part == GUEST_ARGUMENT => serve_guest(rest),
        [part, rest @ ..] if part == UNPACK_ARGUMENT => serve_unpack(rest),
        [part, job] if part == COPIER_ARGUMENT => RootCopy::serve(job),
        _ => {}
    }
}
