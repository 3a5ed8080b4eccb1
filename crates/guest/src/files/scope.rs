//! Turns a caller's path into a real one, and holds a confined sandbox to its workspace.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use belljar_jail::landlock::{self, Fence};
use belljar_wire::{Confinement, Error, ErrorCode, GuestConfig, OsText, Result};
use rustix::io::Errno;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub struct Scope<'a>(&'a GuestConfig);

impl<'a> Scope<'a> {
    pub fn new(config: &'a GuestConfig) -> Self {
        Self(config)
    }

    pub fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    /// Its value for the sandbox's commands.
    pub fn variable(&self, name: &str) -> Option<&std::ffi::OsStr> {
        let found = self.0.environment.iter().rfind(|(own, _)| own.path().as_os_str() == name);
        found.map(|(_, value)| value.path().as_os_str())
    }

    pub fn home(&self) -> &Path {
        &self.0.home
    }

    /// Has the kernel back up the checks below, which a rename at the wrong moment could outrun.
    pub fn fence(&self) -> io::Result<()> {
        if let Confinement::Workspace { .. } = self.0.confinement {
            let workspace = File::open(self.workspace())?;
            landlock::restrict(Fence::ReadingAndWriting, &[workspace.as_fd()])?;
        }
        Ok(())
    }

    /// The path from the root, unchecked and with its links as they are.
    pub fn absolute(&self, path: &OsText) -> PathBuf {
        let path = match path.path().strip_prefix("~") {
            Ok(rest) => self.0.home.join(rest),
            Err(_) => self.workspace().join(path.path()),
        };
        path.components().collect()
    }

    /// What `path` leads to, through every link. It need not exist.
    pub fn resolve(&self, path: &OsText, access: Access) -> Result<PathBuf> {
        self.check(path, follow_links(&self.absolute(path)), access)
    }

    /// As [`resolve`](Self::resolve), but a link at the end is itself what is meant.
    pub fn entry(&self, path: &OsText, access: Access) -> Result<PathBuf> {
        let absolute = self.absolute(path);
        let real = match absolute.parent().zip(absolute.file_name()) {
            Some((parent, name)) => follow_links(parent).map(|parent| parent.join(name)),
            None => follow_links(&absolute),
        };
        self.check(path, real, access)
    }

    fn check(&self, given: &OsText, real: io::Result<PathBuf>, access: Access) -> Result<PathBuf> {
        if given.is_empty() {
            return Err(Error::invalid("the path is empty"));
        }
        let real = real.map_err(|cause| Error::io("find", given.path(), cause))?;
        let Confinement::Workspace { read_only } = self.0.confinement else { return Ok(real) };
        let reason = match access {
            _ if !real.starts_with(self.workspace()) => "leads out of the workspace",
            Access::Write if read_only => "is in a read-only workspace",
            _ => return Ok(real),
        };
        Err(Error::new(ErrorCode::PermissionDenied, format!("{} {reason}", given.display())))
    }
}

/// `realpath` for a path whose end may be missing.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut real, mut pending, mut links) = (PathBuf::new(), reversed(path), 0);
    while let Some(name) = pending.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            real.push(name);
            if let Ok(target) = real.read_link() {
                links += 1;
                if links > MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                real.pop();
                pending.extend(reversed(&target));
            }
        }
    }
    Ok(real)
}
