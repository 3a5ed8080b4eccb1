//! The key that seals secrets. It is kept apart from the state folder, so that a copy of that folder
//! gives none away.

use std::path::{Path, PathBuf};
use std::{env, io};

use belljar_base::host_path::trace;
use belljar_wire::{Error, Flush, Result};
use ring::aead::{CHACHA20_POLY1305, LessSafeKey, UnboundKey};
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};

use crate::folders::landlord;
use crate::{json, make_private};

const VARIABLE: &str = "BELLJAR_KEYS";
/// In the home folder. No `XDG` variable moves it, because every sandbox has to hide it, whatever
/// the environment that it was started from.
const USUAL_FOLDER: &str = ".local/share/belljar-keys";
const KEY_FILE: &str = "secrets.key";
/// In the state folder, its [`Used`].
const USED_FILE: &str = "keys.json";
const VERSION: u32 = 1;

/// The folders whose keys have sealed something, for a caller with another environment.
#[derive(Serialize, Deserialize)]
struct Used {
    version: u32,
    folders: Vec<PathBuf>,
}

/// Every folder that holds a key or may come to, and for a tenant all that is the server's. No
/// sandbox may see one.
pub fn folders(state: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = [named(), usual()].into_iter().flatten().collect();
    folders.extend(used(state).unwrap_or_default());
    folders.extend(landlord(state).map(private_folders).unwrap_or_default());
    folders.sort();
    folders.dedup();
    folders
}

/// The state folder and those of the keys, which must all stay out of sandboxes.
pub fn private_folders(state: &Path) -> Vec<PathBuf> {
    [vec![state.to_owned()], folders(state)].concat()
}

/// The keys that can be read.
pub(super) fn all(state: &Path) -> impl Iterator<Item = LessSafeKey> {
    folders(state).into_iter().filter_map(|folder| read(&folder.join(KEY_FILE)).ok())
}

/// The key to seal with, which is made on first use.
pub(super) fn current(state: &Path) -> Result<LessSafeKey> {
    let hint = format!("set {VARIABLE} to a private folder outside the state folder");
    let folder = named().or_else(usual).filter(|folder| !folder.starts_with(state));
    let folder = folder.ok_or_else(|| {
        Error::invalid("there is no place for the key that seals secrets").with_hint(&hint)
    })?;
    let file = folder.join(KEY_FILE);
    if !file.exists() {
        make_private(&folder).and_then(|()| make(&file)).map_err(|error| error.with_hint(&hint))?;
    }
    let mut folders = used(state)?;
    if !folders.contains(&folder) {
        folders.push(folder);
        json::save(&state.join(USED_FILE), &Used { version: VERSION, folders })?;
    }
    read(&file)
}

fn named() -> Option<PathBuf> {
    real(Path::new(&env::var_os(VARIABLE)?))
}

fn usual() -> Option<PathBuf> {
    real(&env::home_dir()?.join(USUAL_FOLDER))
}

fn real(path: &Path) -> Option<PathBuf> {
    Some(trace(&std::path::absolute(path).ok()?)?.real)
}

fn used(state: &Path) -> Result<Vec<PathBuf>> {
    let used: Option<Used> = json::load(&state.join(USED_FILE), VERSION, "delete it")?;
    Ok(used.map(|used| used.folders).unwrap_or_default())
}

fn read(file: &Path) -> Result<LessSafeKey> {
    let bytes = std::fs::read(file).map_err(|cause| Error::io("read", file, cause))?;
    UnboundKey::new(&CHACHA20_POLY1305, &bytes).map(LessSafeKey::new).map_err(|_| {
        Error::invalid(format!("{} is not a key", file.display()))
            .with_hint("restore it, or delete it and give the secrets again")
    })
}

/// The key is on disk before anything is sealed with it. Of two makers, the first wins.
fn make(file: &Path) -> Result<()> {
    let write = || {
        let key = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
        let key = key.map_err(|_| io::Error::other("the system gives no random bytes"))?;
        let mut staged = json::stage(file, &key.expose())?;
        staged.file().sync_data()?;
        staged.commit_new()
    };
    match write() {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
            Err(Error::io("write", file, cause))
        }
        _ => {
            let mut flush = Flush::new(Path::new("/"));
            flush.name(file);
            flush.finish()
        }
    }
}
