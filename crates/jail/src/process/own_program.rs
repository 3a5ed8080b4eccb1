//! The files that this program was loaded from.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Both are empty for a static program.
#[derive(Default)]
pub struct Libraries {
    pub loader: Option<PathBuf>,
    /// By the names that the loader looks for.
    pub others: Vec<PathBuf>,
}

pub fn own_libraries() -> Libraries {
    let mut libraries = Libraries::default();
    // SAFETY: `note` is given what it expects, and is not called after this returns.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut libraries).cast()) };
    libraries
}

extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, libraries: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description, and `own_libraries` a `Libraries`.
    let (object, libraries) = unsafe { (&*object, &mut *libraries.cast::<Libraries>()) };
    if object.dlpi_name.is_null() {
        return 0;
    }
    // SAFETY: the name is a C string, and `getauxval` has no preconditions.
    let (name, loader) =
        unsafe { (CStr::from_ptr(object.dlpi_name), libc::getauxval(libc::AT_BASE)) };
    let path = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
    // The program and the kernel's own library have no path.
    if loader != 0 && path.is_absolute() {
        match object.dlpi_addr == loader {
            true => libraries.loader = Some(path),
            false => libraries.others.push(path),
        }
    }
    0
}
