//! The files that a step adds to an image. Nothing runs for it, so an image needs no tools.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use belljar_storage::images::{Digest, Hasher};
use belljar_storage::{Kind, Node, attributes};
use belljar_wire::{Error, Result};

use super::tree::Tree;

const USUAL_FOLDER: u32 = 0o755;
const USUAL_FILE: u32 = 0o644;
/// No set-id bit reaches the host.
const KEPT_MODES: u32 = 0o1777;
const ENTRY_BYTES: u64 = 512;

/// Paths in it are relative to the root, and have no links.
pub struct Additions {
    image: Tree,
    /// What is copied from.
    pub sources: Vec<Tree>,
    /// For all that is copied.
    pub mode: Option<u32>,
    entries: BTreeMap<PathBuf, (Entry, u32)>,
}

enum Entry {
    Folder,
    Link(OsString),
    Text(String),
    File { source: usize, path: PathBuf, node: Box<Node> },
}

impl Additions {
    pub fn to(image: Tree) -> Self {
        Self { image, sources: Vec::new(), mode: None, entries: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Where a path of the image really is, and whether a folder is there.
    pub fn locate(&mut self, path: &Path) -> Result<(PathBuf, bool)> {
        let found = self.image.resolve(Path::new(""), path);
        let (real, node) = found.map_err(|cause| Error::io("use", path, cause))?;
        Ok((real, node.is_some_and(|node| node.is_folder())))
    }

    /// Adds a folder and those above it, each as the image has it, if it does.
    pub fn folder(&mut self, path: &Path) -> io::Result<()> {
        for folder in path.ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
            if matches!(self.entries.get(folder), Some((Entry::Folder, _))) {
                break;
            }
            let mode = match self.image.find(folder)? {
                Some(node) if !node.is_folder() => return Err(io::ErrorKind::NotADirectory.into()),
                found => found.map_or(USUAL_FOLDER, |node| node.stat.st_mode & KEPT_MODES),
            };
            self.entries.insert(folder.to_owned(), (Entry::Folder, mode));
        }
        Ok(())
    }

    pub fn text(&mut self, text: String, to: PathBuf) -> io::Result<()> {
        self.put(to, Entry::Text(text), USUAL_FILE)
    }

    /// Copies what is at `path` in a source, or all that is in it if it is a folder.
    pub fn copy(&mut self, source: usize, path: &Path, node: Node, to: PathBuf) -> Result<()> {
        let mut pending = vec![(path.to_owned(), node, to, true)];
        while let Some((path, node, to, is_top)) = pending.pop() {
            let copied = match node.kind {
                Kind::Folder => self.enter(source, &path, node, to, is_top).map(|inner| {
                    pending
                        .extend(inner.into_iter().map(|(path, node, to)| (path, node, to, false)))
                }),
                Kind::Link => (self.sources[source].link_target(&path))
                    .and_then(|target| self.put(to, Entry::Link(target), 0)),
                Kind::File => {
                    let entry = Entry::File { source, path: path.clone(), node: node.into() };
                    self.put(to, entry, node.stat.st_mode)
                }
                _ => Ok(()),
            };
            copied.map_err(|cause| Error::io("copy", &path, cause))?;
        }
        Ok(())
    }

    /// Returns the folder's entries, each with its destination.
    fn enter(
        &mut self,
        source: usize,
        path: &Path,
        node: Node,
        to: PathBuf,
        is_top: bool,
    ) -> io::Result<Vec<(PathBuf, Node, PathBuf)>> {
        // Into the image's own folder, as when /lib leads to /usr/lib.
        let name = Path::new(to.file_name().unwrap_or_default());
        let (to, _) = self.image.resolve(to.parent().unwrap_or(&to), name)?;
        if !self.sources[source].is_ignored(path) {
            self.folder(&to)?;
            if !is_top && !to.as_os_str().is_empty() {
                self.put(to.clone(), Entry::Folder, node.stat.st_mode)?;
            }
        }
        let (tree, mut inner) = (&mut self.sources[source], Vec::new());
        for name in tree.names(path)? {
            let path = path.join(&name);
            inner.extend(tree.find(&path)?.map(|node| (path, node, to.join(name))));
        }
        Ok(inner)
    }

    fn put(&mut self, to: PathBuf, entry: Entry, mode: u32) -> io::Result<()> {
        self.folder(to.parent().ok_or(io::ErrorKind::IsADirectory)?)?;
        self.entries.insert(to, (entry, self.mode.unwrap_or(mode) & KEPT_MODES));
        Ok(())
    }

    /// A digest of all but their times, and about how large they are. With `top`, an empty folder,
    /// they are written there too.
    pub fn read(&mut self, top: Option<&Path>) -> Result<(Digest, u64)> {
        let (mut listing, mut bytes, mut folders) = (Hasher::default(), 0, HashSet::new());
        folders.insert(Path::new(""));
        for (path, (entry, mode)) in &self.entries {
            // A later source has put something else in its folder's place, which may be a link.
            if path.parent().is_none_or(|parent| !folders.contains(parent)) {
                continue;
            }
            let place = top.map(|top| top.join(path));
            let contents = entry.read(&mut self.sources, place.as_deref(), *mode);
            let (contents, size) = contents.map_err(|cause| Error::io("copy to", path, cause))?;
            listing.update(path.as_os_str().as_encoded_bytes());
            listing.update(format!("\0{mode:o} {contents}\0").as_bytes());
            folders.extend(matches!(entry, Entry::Folder).then_some(path.as_path()));
            bytes += size + ENTRY_BYTES;
        }
        // Last and from the inside out, since a mode may forbid writing.
        for (path, (_, mode)) in self.entries.iter().rev().filter(|it| folders.contains(&**it.0)) {
            let set =
                |top: &Path| fs::set_permissions(top.join(path), Permissions::from_mode(*mode));
            top.map_or(Ok(()), set).map_err(|cause| Error::io("copy to", path, cause))?;
        }
        Ok((listing.finish(), bytes))
    }
}

impl Entry {
    /// Says what it holds and how much, and makes it at `place`.
    fn read(
        &self,
        sources: &mut [Tree],
        place: Option<&Path>,
        mode: u32,
    ) -> io::Result<(String, u64)> {
        let mut contents: Box<dyn Read> = match self {
            Self::Folder => return place.map_or(Ok(()), fs::create_dir).map(|()| ("/".into(), 0)),
            Self::Link(target) => {
                place.map_or(Ok(()), |place| symlink(target, place))?;
                return Ok((format!("-> {}", Digest::of(target.as_encoded_bytes())), 0));
            }
            Self::Text(text) => Box::new(text.as_bytes()),
            Self::File { source, path, .. } => Box::new(sources[*source].open(path)?),
        };
        let mut copy = place.map(File::create_new).transpose()?;
        let (mut hasher, mut size, mut chunk) = (Hasher::default(), 0, Vec::new());
        while contents.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
            hasher.update(&chunk);
            copy.as_mut().map_or(Ok(()), |copy| copy.write_all(&chunk))?;
            size += chunk.len() as u64;
            chunk.clear();
        }
        if let Some(copy) = copy {
            copy.set_permissions(Permissions::from_mode(mode))?;
            if let Self::File { node, .. } = self {
                rustix::fs::futimens(&copy, &attributes::times(node))?;
            }
        }
        Ok((hasher.finish().to_string(), size))
    }
}
