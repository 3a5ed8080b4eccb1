//! Finds the binary that starts sandboxes.

use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

const BINARY_NAME: &str = "belljar";

/// `BELLJAR_BIN`, else the binary beside this program, else the one on `PATH`.
pub fn locate_binary(untrusted: &[&Path]) -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("BELLJAR_BIN").filter(|named| !named.is_empty()) {
        return std::path::absolute(&named).map_err(|cause| Error::io("find", &named, cause));
    }
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(BINARY_NAME));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A workload could have put a `belljar` in a folder on `PATH` that it can write.
    let on_path = std::env::split_paths(&search_path)
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| belljar_base::host_path::trace(&folder.join(BINARY_NAME)))
        .filter(|trace| !trace.passes_through(untrusted))
        .map(|trace| trace.real);
    beside.into_iter().chain(on_path).find(|path| path.is_file()).ok_or_else(|| {
        Error::new(ErrorCode::ProviderUnavailable, "cannot find the belljar binary")
            .with_hint("put it on PATH or beside this program, or name it in BELLJAR_BIN")
    })
}
