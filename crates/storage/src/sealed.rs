//! Secrets that were given by value. Each is a sealed file, from which a sandbox can start again
//! without whoever gave it.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar_base::text::read_settings;
use belljar_spec::{Secret, SecretValue};
use belljar_wire::{Error, ErrorCode, Result};
use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::rand::SystemRandom;

use crate::{json, keys, list};

/// In the state folder. It has a folder for each sandbox that was given secrets by value.
pub const SECRETS_FOLDER: &str = "secrets";
const PREFIX: &str = "value-";
/// A nonce and the sealed value follow. It is not UTF-8, so no value in clear begins with it, and a
/// Belljar that cannot unseal refuses the file.
const MARK: &[u8] = b"\xffbelljar sealed 1\n";

/// The files of the values in one sandbox's folder.
pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX)).map(|it| it.path())
}

/// Gives each value a file in `folder`. The same value gets the same file, so that a repeated request
/// changes no option.
pub fn keep(state: &Path, folder: &Path, values: &[&str]) -> Result<Vec<PathBuf>> {
    let key = keys::current(state)?;
    let known = files(folder).filter_map(|file| Some((read(state, &file).ok()?, file)));
    let mut known: Vec<_> = known.collect();
    known.sort();
    let mut place = |value: &str| {
        if let Some((_, file)) = known.iter().find(|(own, _)| own == value) {
            return Ok(file.clone());
        }
        let mut file =
            tempfile::Builder::new().prefix(PREFIX).rand_bytes(12).tempfile_in(folder)?;
        file.write_all(&seal(&key, value.as_bytes())?)?;
        file.as_file().sync_all()?;
        let file = file.keep()?.1;
        known.push((value.to_owned(), file.clone()));
        Ok(file)
    };
    let placed: io::Result<_> = values.iter().map(|value| place(value)).collect();
    placed.map_err(|cause| Error::io("keep a secret in", folder, cause))
}

/// Seals the values that lie in clear. Their files keep their names, which records hold.
pub fn seal_all(state: &Path) -> Result<()> {
    for file in list(&state.join(SECRETS_FOLDER))?.iter().flat_map(|it| files(it)) {
        // An empty file is one that is being written.
        let is_clear = |bytes: &Vec<u8>| !bytes.is_empty() && !bytes.starts_with(MARK);
        let Some(clear) = std::fs::read(&file).ok().filter(is_clear) else { continue };
        let key = keys::current(state)?;
        let replaced = seal(&key, &clear).and_then(|sealed| write(&file, &sealed));
        replaced.map_err(|cause| Error::io("seal", &file, cause))?;
    }
    Ok(())
}

/// A value's file as it is once sealed, to be kept elsewhere.
pub fn bytes_of(state: &Path, file: &Path) -> io::Result<Vec<u8>> {
    match std::fs::read(file)? {
        sealed if sealed.starts_with(MARK) => Ok(sealed),
        clear => seal(&keys::current(state).map_err(io::Error::other)?, &clear),
    }
}

pub fn write(file: &Path, sealed: &[u8]) -> io::Result<()> {
    let mut staged = json::stage(file, sealed)?;
    staged.file().sync_data()?;
    staged.commit()?;
    File::open(file.parent().unwrap_or(file))?.sync_all()
}

/// Reads a secret's value, be it in a variable, in a plain file or in a sealed one.
pub fn value_of(state: &Path, secret: &Secret) -> Result<SecretValue> {
    secret.read(|file| match file.starts_with(state.join(SECRETS_FOLDER)) {
        true => read(state, file).map(|text| text.trim_start_matches('\u{feff}').to_owned()),
        false => read_settings(file),
    })
}

fn read(state: &Path, file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).map_err(|cause| Error::io("read", file, cause))?;
    let value = match bytes.strip_prefix(MARK) {
        Some(sealed) => keys::all(state).find_map(|key| unseal(&key, sealed)),
        None => {
            // A sandbox still starts where no key can be kept. The server and `prune` report that.
            let _ = seal_all(state);
            Some(bytes)
        }
    };
    value.and_then(|value| String::from_utf8(value).ok()).ok_or_else(|| {
        let folders: Vec<_> =
            keys::folders(state).iter().map(|it| it.display().to_string()).collect();
        let message = format!("no key in {} opens {}", folders.join(" or "), file.display());
        Error::new(ErrorCode::IoError, message)
            .with_hint("bring back the key that sealed it, or give the secret again")
    })
}

fn seal(key: &LessSafeKey, value: &[u8]) -> io::Result<Vec<u8>> {
    let failed = |_| io::Error::other("the value cannot be sealed");
    let nonce: [u8; NONCE_LEN] =
        ring::rand::generate(&SystemRandom::new()).map_err(failed)?.expose();
    let mut sealed = value.to_vec();
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(MARK), &mut sealed)
        .map_err(failed)?;
    Ok([MARK, &nonce, &sealed].concat())
}

fn unseal(key: &LessSafeKey, sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, sealed) = sealed.split_first_chunk()?;
    let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
    key.open_in_place(nonce, Aad::from(MARK), &mut sealed).ok().map(|value| value.to_vec())
}
