//! The time zone of the C library.

use std::ffi::OsStr;
use std::io;

unsafe extern "C" {
    fn tzset();
}

/// As if this process had started with `TZ` set so. It refuses a process with threads.
pub fn set_time_zone(zone: &OsStr) -> io::Result<()> {
    super::fork::require_one_thread()?;
    // SAFETY: no other thread reads the environment, or the zone that is loaded from it.
    unsafe {
        std::env::set_var("TZ", zone);
        tzset();
    }
    Ok(())
}
