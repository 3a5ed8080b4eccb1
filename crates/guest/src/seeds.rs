//! The defaults that a private home starts with.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;

use belljar_wire::Seed;
use rustix::fs::Access;

/// What is there already wins, and a home that the workload has made unwritable stays as it is.
pub fn plant(home: &Path, seeds: &[Seed]) {
    for seed in seeds {
        let (Seed::File { path, .. } | Seed::Link { path, .. }) = seed;
        let path = home.join(path);
        if create(&path, seed).is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            let _ = fs::create_dir_all(path.parent().unwrap_or(home)).map(|()| create(&path, seed));
        }
    }
}

fn create(path: &Path, seed: &Seed) -> io::Result<()> {
    match seed {
        Seed::File { text, .. } => File::create_new(path)?.write_all(text.as_bytes()),
        Seed::Link { target, .. } => match symlink(target, path) {
            // An upgrade on the host has moved the program that it led to.
            Err(_) if path.is_symlink() && rustix::fs::access(path, Access::EXEC_OK).is_err() => {
                fs::remove_file(path).and_then(|()| symlink(target, path))
            }
            made => made,
        },
    }
}
