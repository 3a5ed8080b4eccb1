//! An install runs once, in a checkout of its own that never moves, because virtual environments
//! hold their own path. Its *products*, the entries that it added, go into every later checkout.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use belljar_wire::release::{Content, install_folder};
use belljar_wire::{Error, Flush, OsText, Result};

use super::disk;
use super::store::Store;

const KEPT_INSTALLS: usize = 3;
/// Holds each successful install's list of products.
const LISTS: &str = "installed";

pub fn exists(store: &Store, install: &str) -> bool {
    let list = list_path(store, install);
    store.path(&install_folder(install)).is_dir() && products(&list).is_ok() && disk::touch(&list)
}

pub fn record(store: &Store, install: &str, release: &str) -> Result<()> {
    let (manifest, top) = (store.manifest(release)?, store.path(&install_folder(install)));
    let shipped = manifest.index();
    let folders = manifest.items.iter().filter(|item| item.content == Content::Folder);
    let mut products = Vec::new();
    for folder in folders.map(|item| Path::new(&item.path)).chain([Path::new("")]) {
        // The install may have put a file in the folder's place.
        let entries = disk::list(&top.join(folder)).unwrap_or_default();
        let paths = entries.iter().map(|entry| folder.join(entry.file_name()));
        let is_new = |path: &PathBuf| !shipped.contains_key(path.as_os_str());
        let added = paths.filter(is_new).filter(|path| !path.ends_with("__pycache__"));
        products.extend(added.map(|path| OsText(path.into())));
    }
    let list = serde_json::to_vec(&products).map_err(|cause| Error::os("list files", cause))?;
    Flush::everything(&top).finish()?;
    disk::write(&list_path(store, install), &list)?;
    store.flush_file(&list_path(store, install))
}

/// Removes failed installs, and all but the newest of those that no program uses.
pub fn prune(store: &Store, in_use: &[String]) -> Result<()> {
    for list in disk::newest_first(&store.path(LISTS))?.iter().skip(KEPT_INSTALLS) {
        if !in_use.iter().any(|install| list.file_name() == install.as_str()) {
            disk::remove(&list.path())?;
        }
    }
    for folder in disk::list(&store.path(&install_folder("")))? {
        if !store.path(LISTS).join(folder.file_name()).exists() {
            disk::remove(&folder.path())?;
        }
    }
    Ok(())
}

/// Gives a checkout an install's products, except where the release has something of that name.
pub fn share(store: &Store, install: &str, checkout: &Path, flush: &mut Flush) -> Result<()> {
    let (list, top) = (list_path(store, install), store.path(&install_folder(install)));
    let shared = products(&list).and_then(|products| {
        for product in products {
            let (from, to) = (top.join(product.path()), checkout.join(product.path()));
            if to.parent().is_some_and(Path::is_dir) && to.symlink_metadata().is_err() {
                copy(&from, &to, from.symlink_metadata()?.file_type(), flush)?;
            }
        }
        Ok(())
    });
    shared.map_err(|cause| {
        // So that the next deploy installs again.
        let _ = fs::remove_file(&list);
        Error::io("copy what was installed in", &top, cause)
    })
}

/// Links to packages and virtual environments, which are large, and copies the rest.
fn copy(from: &Path, to: &Path, kind: FileType, flush: &mut Flush) -> io::Result<()> {
    flush.name(to);
    if kind.is_symlink() {
        // A relative link, as to a package of the project itself, then leads to the new release.
        symlink(from.read_link()?, to)
    } else if kind.is_file() {
        flush.file(to);
        fs::copy(from, to).map(drop)
    } else if !kind.is_dir() {
        Ok(())
    } else if is_package(from) || from.join("pyvenv.cfg").exists() {
        symlink(from, to)
    } else {
        fs::create_dir(to)?;
        from.read_dir()?.try_for_each(|entry| {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()), entry.file_type()?, flush)
        })
    }
}

/// `node_modules/NAME` or `node_modules/@SCOPE/NAME`.
fn is_package(path: &Path) -> bool {
    let is_scope = |name: &OsStr| name.as_encoded_bytes().starts_with(b"@");
    match path.iter().rev().take(3).collect::<Vec<_>>()[..] {
        [name, parent, _] if parent == "node_modules" => !is_scope(name) && name != ".bin",
        [_, parent, above] => is_scope(parent) && above == "node_modules",
        _ => false,
    }
}

fn products(list: &Path) -> io::Result<Vec<OsText>> {
    Ok(serde_json::from_slice(&fs::read(list)?)?)
}

fn list_path(store: &Store, install: &str) -> PathBuf {
    store.path(LISTS).join(install)
}
