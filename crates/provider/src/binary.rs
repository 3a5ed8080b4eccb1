//! Finds the binary that starts sandboxes, and keeps them from changing it.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, trace};
use belljar_spec::SandboxSpec;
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
        .filter_map(|folder| trace(&folder.join(BINARY_NAME)))
        .filter(|trace| !trace.passes_through(untrusted))
        .map(|trace| trace.real);
    beside.into_iter().chain(on_path).find(|path| path.is_file()).ok_or_else(|| {
        Error::new(ErrorCode::ProviderUnavailable, "cannot find the belljar binary")
            .with_hint("put it on PATH or beside this program, or name it in BELLJAR_BIN")
    })
}

/// The binary's file, if the workload could write it. The host runs it at every start.
pub fn exposed_binary(binary: &Path, spec: &SandboxSpec) -> Option<PathBuf> {
    let real = trace(binary)?.real;
    // After an upgrade, this is where /proc leads.
    let replaced = real.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    let real = replaced.map(PathBuf::from).unwrap_or(real);
    is_under_any(&real, &directly_writable(spec)).then_some(real)
}

/// A link cannot be sealed, so the workload could lead it to a program of its own.
pub fn check_way_to_binary(binary: &Path, spec: &SandboxSpec) -> Result<()> {
    let (trace, writable) = (trace(binary), directly_writable(spec));
    let Some(trace) = trace else { return Ok(()) };
    let Some(link) = trace.links.iter().find(|link| is_under_any(link, &writable)) else {
        return Ok(());
    };
    let message = format!(
        "the sandbox could change {}, a link on the way to the belljar binary",
        link.display()
    );
    let hint = format!("set BELLJAR_BIN to {}", trace.real.display());
    Err(Error::new(ErrorCode::PermissionDenied, message).with_hint(hint))
}

fn directly_writable(spec: &SandboxSpec) -> Vec<&PathBuf> {
    let workspace = spec.mounted_workspace().filter(|_| !spec.is_read_only());
    workspace.into_iter().chain(spec.write.iter().map(|mapping| &mapping.host)).collect()
}
