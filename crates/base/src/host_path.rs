//! Host paths that a workload may have tampered with.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;
const LARGEST_UNTRUSTED_FILE: u64 = 1 << 20;
/// Read in one call.
const USUAL_FILE: usize = 4 << 10;
const USUAL_PATH: usize = 128;
const MOST_TRIES: usize = 20;

/// Where a path leads, and the links on the way.
pub struct Trace {
    pub real: PathBuf,
    pub links: Vec<PathBuf>,
}

impl Trace {
    /// Whether a workload that can write these folders had a say in where the path leads.
    pub fn passes_through(&self, folders: &[&Path]) -> bool {
        self.links.iter().chain([&self.real]).any(|step| is_under_any(step, folders))
    }
}

/// Follows an absolute path, whose end may be missing. A loop of links has no trace.
pub fn trace(path: &Path) -> Option<Trace> {
    trace_with(path, |step| step.read_link().ok())
}

/// As [`trace`], for a caller that remembers what it has read.
pub fn trace_with(
    path: &Path,
    mut read_link: impl FnMut(&Path) -> Option<PathBuf>,
) -> Option<Trace> {
    let mut trace = Trace { real: PathBuf::with_capacity(USUAL_PATH), links: Vec::new() };
    let mut pending = Cow::Borrowed(path);
    'links: loop {
        let mut names = pending.components();
        while let Some(name) = names.next() {
            match name {
                Component::CurDir => continue,
                Component::ParentDir => {
                    trace.real.pop();
                    continue;
                }
                name => trace.real.push(name),
            }
            if let Some(target) = read_link(&trace.real) {
                if trace.links.len() == MOST_LINKS {
                    return None;
                }
                trace.links.push(trace.real.clone());
                trace.real.pop();
                pending = Cow::Owned(target.join(names));
                continue 'links;
            }
        }
        return Some(trace);
    }
}

pub fn is_under_any(path: &Path, folders: &[impl AsRef<Path>]) -> bool {
    folders.iter().any(|folder| is_under(path, folder.as_ref()))
}

/// `Path::starts_with`, without its slow walk where the bytes settle the matter.
pub fn is_under(path: &Path, folder: &Path) -> bool {
    let [ours, theirs] = [path, folder].map(|it| it.as_os_str().as_encoded_bytes());
    let shared = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let is_in_name = |rest: &[u8]| !matches!(rest, [] | [b'/', ..] | [b'.'] | [b'.', b'/', ..]);
    match (&ours[shared..], &theirs[shared..]) {
        ([] | [b'/', ..], []) => true,
        (ours, theirs) if is_in_name(ours) && is_in_name(theirs) => false,
        _ => path.starts_with(folder),
    }
}

/// Resolves `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

/// Opens a regular file. A pipe in its place cannot hold the reader up.
pub fn open_untrusted(path: &Path) -> io::Result<File> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
    let mut tries = 0..MOST_TRIES;
    let file = loop {
        match File::options().read(true).custom_flags(flags).open(path) {
            // Another process has leased it, to rewrite it unseen.
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock && tries.next().is_some() => {
                std::thread::sleep(Duration::from_millis(1));
            }
            opened => break opened?,
        }
    };
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// The start of a regular file.
pub fn read_untrusted(path: &Path) -> Option<String> {
    let (file, mut bytes) = (open_untrusted(path).ok()?, Vec::with_capacity(USUAL_FILE));
    file.take(LARGEST_UNTRUSTED_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Where an absolute path leads, though its end may be missing.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    trace(path).filter(|_| path.is_absolute()).map(|trace| trace.real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_under_agrees_with_the_standard_library_however_paths_are_spelled() {
        let mut paths = vec![String::new()];
        for shorter in 0..85 {
            let longer = ['/', '.', 'a', 'b'].map(|last| format!("{}{last}", paths[shorter]));
            paths.extend(longer);
        }
        for path in paths.iter().map(Path::new) {
            for folder in paths.iter().map(Path::new) {
                assert_eq!(is_under(path, folder), path.starts_with(folder), "{path:?} {folder:?}");
            }
        }
    }
}
