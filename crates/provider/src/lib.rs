//! From a sandbox's options to its running guest, wherever that is. No feature lives here.

// Proving that the engines' futures are `Send` goes deep into their clients' types.
#![recursion_limit = "256"]

mod authorities;
mod binary;
mod choice;
mod diagnosis;
mod launcher;
mod native;
pub mod remote;
mod site;
mod unconfined;

pub use self::authorities::set_network;
pub use self::binary::{check_way_to_binary, exposed_binary, locate_binary};
pub use self::choice::{check, copy_destination, launch, workspace};
pub use self::diagnosis::explain;
pub use self::launcher::spare::{dismiss_launcher, fork_launcher};
pub use self::launcher::{LAUNCHER_ARGUMENT, Launcher, records_launch};
pub use self::native::guard::{
    Guard as Warden, Lookout, Sources, run_by_host, settings_depth, take_stored_notices,
};
pub use self::native::image::fits_in_memory;
pub use self::native::{hidden_paths, limits, overlays, repository_outside};
pub use self::site::Site;
use self::site::guest_config;
