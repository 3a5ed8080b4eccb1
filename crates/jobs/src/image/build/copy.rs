//! `COPY` and `ADD`: finds their sources, and says where each goes.

use std::path::{Path, PathBuf};

use belljar_base::text::printable;
use belljar_image::{Blob, Importer};
use belljar_storage::{Kind, Node};
use belljar_wire::{Error, ErrorCode, Result};

use super::additions::Additions;
use super::dockerfile::{Copy, Source, refuse_address};
use super::patterns::has_wildcards;
use super::tree::Tree;
use super::variables::Variables;

/// A source, with the name that it has in a folder.
pub enum Found {
    Entry {
        name: PathBuf,
        path: PathBuf,
        node: Box<Node>,
    },
    Text {
        name: PathBuf,
        text: String,
    },
    /// The folder into which an archive has been unpacked.
    Unpacked(PathBuf),
}

/// `origin` is what messages call `tree`.
pub async fn find(
    copy: &Copy,
    variables: &Variables,
    tree: &mut Tree,
    origin: &str,
    importer: &Importer,
) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for source in &copy.sources {
        let pattern = match source {
            Source::Path(pattern) => variables.word(pattern)?,
            Source::Text { name, text, expands } => {
                let text = if *expands { variables.document(text)? } else { text.clone() };
                found.push(Found::Text { name: last_part(Path::new(name)), text });
                continue;
            }
        };
        refuse_address("ADD", &pattern)?;
        let before = found.len();
        for written in tree.matches(&pattern)? {
            let failed = |cause| Error::io("read", &written, cause);
            let (path, node) = tree.resolve(Path::new(""), &written).map_err(failed)?;
            let Some(node) = node else { continue };
            if copy.unpacks
                && node.kind == Kind::File
                && belljar_image::is_archive(&tree.open(&path).map_err(failed)?)
            {
                let archive = Blob::of_file(tree.open(&path).map_err(failed)?);
                let unpacked = importer.unpack(archive).await;
                found.push(Found::Unpacked(unpacked.map_err(|it| it.context(written.display()))?));
            } else {
                found.push(Found::Entry { name: last_part(&written), path, node: node.into() });
            }
        }
        if found.len() == before && !has_wildcards(&pattern) {
            let message = format!("{} is not in {origin}", printable(&pattern));
            return Err(Error::new(ErrorCode::NotFound, message));
        }
    }
    Ok(found)
}

/// The entries of `found` are in the first of the sources of `additions`.
pub fn add(additions: &mut Additions, found: Vec<Found>, to: &Path, to_folder: bool) -> Result<()> {
    let (real, is_folder) = additions.locate(to)?;
    let is_file = |source: &Found| match source {
        Found::Entry { node, .. } => !node.is_folder(),
        Found::Text { .. } => true,
        Found::Unpacked(_) => false,
    };
    if !(to_folder || is_folder) && found.len() > 1 && found.iter().any(is_file) {
        return Err(Error::invalid("with several sources, the destination must end with /"));
    }
    let place = |name| if to_folder || is_folder { real.join(name) } else { real.clone() };
    let failed = |cause| Error::io("copy to", to, cause);
    for source in found {
        match source {
            Found::Text { name, text } => additions.text(text, place(name)).map_err(failed)?,
            Found::Entry { name, path, node } => {
                let to = if node.is_folder() { real.clone() } else { place(name) };
                additions.copy(0, &path, *node, to)?;
            }
            Found::Unpacked(folder) => {
                let (mut tree, top) = (Tree::of_layers(&[folder])?, Path::new(""));
                let Some(node) = tree.find(top).map_err(failed)? else { continue };
                additions.sources.push(tree);
                additions.copy(additions.sources.len() - 1, top, node, real.clone())?;
            }
        }
    }
    Ok(())
}

fn last_part(path: &Path) -> PathBuf {
    path.file_name().unwrap_or("file".as_ref()).into()
}
