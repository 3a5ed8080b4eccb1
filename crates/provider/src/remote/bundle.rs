//! The binary with all that it needs to run where there is no C library.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_wire::{Error, Result};
use sha2::{Digest, Sha256};

pub(super) const BINARY: &str = "belljar";
pub(super) const LOADER: &str = "ld.so";
/// The program headers and the loader's path come first in a file.
const HEAD_BYTES: u64 = 64 << 10;
const INTERPRETER_SEGMENT: u64 = 3;
/// ELF's number for each architecture, and its names in `uname` and in Docker.
const ARCHITECTURES: [(u64, [&str; 2]); 5] = [
    (62, ["x86_64", "amd64"]),
    (183, ["aarch64", "arm64"]),
    (243, ["riscv64", "riscv64"]),
    (21, ["ppc64le", "ppc64le"]),
    (258, ["loongarch64", "loong64"]),
];

pub(super) struct Bundle {
    binary: PathBuf,
    architecture: [&'static str; 2],
    loader: Option<PathBuf>,
}

/// The words that run a bundle that is in `folder`.
pub(super) fn words(folder: &Path, has_loader: bool) -> Vec<OsString> {
    let loader = [folder.join(LOADER).into(), "--library-path".into(), folder.into()];
    loader.into_iter().filter(|_| has_loader).chain([folder.join(BINARY).into()]).collect()
}

impl Bundle {
    pub fn of(binary: &Path) -> Result<Self> {
        let mut head = Vec::new();
        File::open(binary)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
            .map_err(|cause| Error::io("read", binary, cause))?;
        let (architecture, loader) = parse(&head).ok_or_else(|| {
            Error::invalid(format!("{} is not a 64-bit Linux program", binary.display()))
        })?;
        Ok(Self { binary: binary.to_owned(), architecture, loader })
    }

    pub fn has_loader(&self) -> bool {
        self.loader.is_some()
    }

    /// `place` says whose architecture `other` is.
    pub fn check_runs_on(&self, other: &str, place: &str) -> Result<()> {
        if self.architecture.contains(&other) {
            return Ok(());
        }
        let own = self.architecture[0];
        Err(super::unavailable(format!("{place} is {other}, and this Belljar is built for {own}"))
            .with_hint("name a static build for it with --guest-binary"))
    }

    /// Differs from one build to the next.
    pub fn key(&self) -> Result<String> {
        let found =
            self.binary.metadata().map_err(|cause| Error::io("find", &self.binary, cause))?;
        let facts = format!("{} {} {}", found.len(), found.mtime(), found.mtime_nsec());
        let digits: String =
            Sha256::digest(facts)[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(format!("{}-{}-{digits}", env!("CARGO_PKG_VERSION"), self.architecture[0]))
    }

    /// Adds its files to an archive, in `folder`.
    pub fn pack(&self, archive: &mut tar::Builder<Vec<u8>>, folder: &Path) -> Result<()> {
        for (name, path) in self.files()? {
            let mut add = || {
                let file = File::open(&path)?;
                let mut header = header(tar::EntryType::Regular, 0o755, (0, 0));
                header.set_size(file.metadata()?.len());
                archive.append_data(&mut header, folder.join(&name), file)
            };
            add().map_err(|cause| Error::io("read", &path, cause))?;
        }
        Ok(())
    }

    /// Each with its name in the bundle.
    pub fn files(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut files = vec![(BINARY.to_owned(), self.binary.clone())];
        let Some(loader) = &self.loader else { return Ok(files) };
        let list = || match Command::new(loader).arg("--list").arg(&self.binary).output()? {
            listed if listed.status.success() => Ok(listed.stdout),
            listed => {
                Err(io::Error::other(String::from_utf8_lossy(&listed.stderr).trim().to_owned()))
            }
        };
        let listed = list().map_err(|cause| {
            Error::io("find the libraries of", &self.binary, cause)
                .with_hint("name a static build with --guest-binary")
        })?;
        files.push((LOADER.to_owned(), loader.clone()));
        let library = |line: &str| {
            let (name, rest) =
                line.trim().split_once(" => ").filter(|(name, _)| !name.contains('/'))?;
            Some((name.to_owned(), rest.rsplit_once(" (")?.0.into()))
        };
        files.extend(String::from_utf8_lossy(&listed).lines().filter_map(library));
        Ok(files)
    }
}

pub(super) fn header(kind: tar::EntryType, mode: u32, (user, group): (u32, u32)) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(user.into());
    header.set_gid(group.into());
    header.set_size(0);
    header.set_mtime(1);
    header
}

/// The architecture and the loader of a little-endian ELF64 file.
fn parse(head: &[u8]) -> Option<([&'static str; 2], Option<PathBuf>)> {
    let bytes = |at: u64, count: u64| head.get(at as usize..at.checked_add(count)? as usize);
    let number = |at, count| {
        Some(bytes(at, count)?.iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    };
    head.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let machine = number(18, 2)?;
    let (_, architecture) = ARCHITECTURES.into_iter().find(|(known, _)| *known == machine)?;
    let (first, size, count) = (number(32, 8)?.min(HEAD_BYTES), number(54, 2)?, number(56, 2)?);
    let mut segments = (0..count).map(|index| first + index * size);
    let Some(segment) = segments.find(|at| number(*at, 4) == Some(INTERPRETER_SEGMENT)) else {
        return Some((architecture, None));
    };
    let path =
        std::str::from_utf8(bytes(number(segment + 8, 8)?, number(segment + 32, 8)?)?).ok()?;
    Some((architecture, Some(path.trim_end_matches('\0').into())))
}
