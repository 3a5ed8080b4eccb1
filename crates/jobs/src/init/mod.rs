//! Sets a project up: its `belljar.toml`, and Belljar's entry in MCP clients' settings.

mod clients;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belljar_base::host_path::real_path;
use belljar_spec::Caller;
use belljar_spec::project::{FILE_NAME, check_workspace};
use belljar_wire::{AtomicFile, Error, Result};
use serde::Serialize;

pub use self::clients::McpClient;

const ALWAYS_HIDDEN: [&str; 2] = [".env", ".env.local"];
/// Files with these endings show which variables there are, and hold no secret.
const SAMPLES: [&str; 5] = [".example", ".sample", ".template", ".dist", ".defaults"];

/// A file that [`init`] has looked at.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SettingsFile {
    /// From the project's folder.
    pub file: PathBuf,
    /// False if it had what was wanted already.
    pub changed: bool,
}

/// Writes a short `belljar.toml` in `folder` unless it has one, and adds `belljar mcp` to the
/// project's settings for each of `clients`. If one of those cannot be read, nothing is written.
pub fn init(folder: impl AsRef<Path>, clients: &[McpClient]) -> Result<Vec<SettingsFile>> {
    let folder = folder.as_ref();
    let folder = folder.canonicalize().map_err(|cause| Error::io("find", folder, cause))?;
    check_workspace(&folder, &Caller::current())
        .map_err(|error| error.with_hint("go to a project's folder"))?;
    let is_new = folder.join(FILE_NAME).symlink_metadata().is_err();
    let mut plan = vec![(FILE_NAME, folder.join(FILE_NAME), is_new.then(|| options(&folder)))];
    for client in clients {
        let path = place_in(&folder, client.file())?;
        let text = client.with_server(&read(&path)?).map_err(|it| it.context(client.file()))?;
        plan.push((client.file(), path, text));
    }
    let carry_out = |(file, path, text): (&str, PathBuf, Option<String>)| {
        if let Some(text) = &text {
            write(&path, text).map_err(|cause| Error::io("write", file, cause))?;
        }
        Ok(SettingsFile { file: file.into(), changed: text.is_some() })
    };
    plan.into_iter().map(carry_out).collect()
}

/// Only options that restrict, so that the file needs no trust.
fn options(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let is_plain = |symbol: char| symbol.is_ascii_alphanumeric() || "._-".contains(symbol);
    let mut hidden: Vec<_> = names
        .filter(|name| name.starts_with(".env.") && name.chars().all(is_plain))
        .filter(|name| !SAMPLES.iter().any(|ending| name.ends_with(ending)))
        .chain(ALWAYS_HIDDEN.map(str::to_owned))
        // Some keep a Python environment in a folder named .env.
        .filter(|name| !folder.join(name).is_dir())
        .collect();
    hidden.sort();
    hidden.dedup();
    format!(
        "# Options for this project's sandboxes. The keys are the flags of `belljar run`.

# Files whose contents no sandbox sees, as in .gitignore.
hide = {hidden:?}

# Hold edits back until `belljar apply`.
# overlay = true

# Hosts that programs may reach, such as your package registry. Run `belljar trust` afterwards.
# allow-host = [\"example.com\"]
"
    )
}

/// A sandbox may have left a link there, to have the user's own settings changed.
fn place_in(folder: &Path, file: &str) -> Result<PathBuf> {
    real_path(&folder.join(file)).filter(|real| real.starts_with(folder)).ok_or_else(|| {
        Error::invalid(format!("{file} leads out of the project")).with_hint("edit it by hand")
    })
}

fn read(path: &Path) -> Result<String> {
    match path.metadata() {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Ok(found) if !found.is_file() => {
            Err(Error::invalid(format!("{} is not a regular file", path.display())))
        }
        _ => std::fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause)),
    }
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = AtomicFile::create(path)?;
    file.file().write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        file.set_mode(old.permissions().mode())?;
    }
    file.commit()
}
