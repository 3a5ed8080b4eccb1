//! Layers: trees that never change, shared by the sandboxes and checkpoints that name them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use belljar_base::name;
use belljar_wire::{Error, Flush, Result};
use serde::{Deserialize, Serialize};

use super::{Base, FILES};
use crate::{Dir, Intent, Stack, copy, make_private};

/// A look-up that misses asks every layer, and the kernel takes no more than 500.
const MOST_LAYERS: usize = 16;
/// How many starts or applies can be undone, and how many undos redone.
pub(crate) const MOST_STEPS: usize = 10;
const UNDONE: &str = "undone";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub id: String,
    /// About how much of the disk it takes.
    pub bytes: u64,
}

impl Layer {
    /// A new, empty one in `staging`, and its tree. It has to be published.
    pub fn stage(staging: &Path) -> Result<(Self, PathBuf)> {
        let id = name::random("layer")?;
        let files = staging.join(&id).join(FILES);
        make_private(&files).map(|()| (Self { id, bytes: 0 }, files))
    }

    /// How many the state folder holds.
    pub fn count(state: &Path) -> Result<usize> {
        Ok(crate::list(&folder(state))?.len())
    }

    pub fn files(&self, state: &Path) -> PathBuf {
        folder(state).join(&self.id).join(FILES)
    }

    /// For the layer of an apply. The mark is in the layer, where every checkpoint and fork that
    /// counts it as applied finds it.
    pub fn set_undone(id: &str, state: &Path, is_undone: bool) -> Result<()> {
        let mark = folder(state).join(id).join(UNDONE);
        let set = if is_undone { fs::write(&mark, "") } else { fs::remove_file(&mark) };
        match set {
            // Nothing has that layer any longer.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(cause) => Err(Error::io("write", &mark, cause)),
            Ok(()) => {
                let mut flush = Flush::new(state);
                flush.name(&mark);
                flush.finish()
            }
        }
    }

    fn is_undone(&self, state: &Path) -> bool {
        folder(state).join(&self.id).join(UNDONE).exists()
    }
}

impl Base {
    /// This base with a copy of `writable` on top. The new layer is made in `staging`, and has to be
    /// published. `place` is where the sandbox sees the volume.
    pub fn with_copy_of(
        &self,
        writable: &Path,
        state: &Path,
        staging: &Path,
        place: &Path,
    ) -> Result<Self> {
        let (merged, kept) = self.layers.split_at(merge_count(&self.layers));
        let merged = merged.iter().map(|layer| layer.files(state));
        let trees: Vec<_> = [writable.to_owned()].into_iter().chain(merged).collect();
        let failed = |cause| Error::io("copy", place, cause);
        let mut stack = Stack::open(&trees, Intent::Read).map_err(failed)?;
        stack.is_opaque = kept.is_empty() && self.host.is_none();

        let (Layer { id, .. }, files) = Layer::stage(staging)?;
        let bytes =
            copy::flatten(&stack, Dir::open(&files, Intent::Write).map_err(failed)?, place)?;
        let layers = [Layer { id, bytes }].into_iter().chain(kept.iter().cloned()).collect();
        Ok(Self { layers, ..self.clone() })
    }

    /// What has been applied and not undone, the latest first.
    pub fn in_force(&self, state: &Path) -> Vec<Layer> {
        self.applied.iter().filter(|layer| !layer.is_undone(state)).cloned().collect()
    }

    /// Adds to what has been applied a layer that is in `staging`. Those that can still be undone
    /// or redone stay apart.
    pub fn add_applied(&mut self, layer: Layer, state: &Path, staging: &Path) -> Result<()> {
        let mut redoable = 0..MOST_STEPS;
        self.applied.retain(|layer| !layer.is_undone(state) || redoable.next().is_some());
        self.applied.insert(0, layer);
        let older = self.applied.split_off(self.applied.len().min(2 * MOST_STEPS));
        let mut older = Self { applied: older, ..self.clone() }.in_force(state);
        if older.len() > MOST_LAYERS {
            let (top, host) = (older.remove(0).files(state), self.host.clone().unwrap_or_default());
            let beneath = Self { layers: older, ..self.clone() };
            older = beneath.with_copy_of(&top, state, staging, &host)?.layers;
        }
        self.applied.extend(older);
        Ok(())
    }
}

/// How many of the topmost layers to merge into a new one. A large layer stays shared until those
/// above it have grown to its size, so no file is copied more than a few times.
fn merge_count(layers: &[Layer]) -> usize {
    if layers.len() < MOST_LAYERS {
        return 0;
    }
    let (mut count, mut bytes) = (1, layers[0].bytes + copy::ENTRY_BYTES);
    while let Some(next) = layers.get(count).filter(|next| next.bytes <= 2 * bytes) {
        (count, bytes) = (count + 1, bytes + next.bytes + copy::ENTRY_BYTES);
    }
    count
}

pub fn folder(state: &Path) -> PathBuf {
    state.join("layers")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_stays_short_and_never_copies_its_large_base() {
        let layer = |bytes| Layer { id: String::new(), bytes };
        let (mut layers, mut copied) = (vec![layer(1 << 30)], 0);
        for _ in 0..2000 {
            let count = merge_count(&layers);
            let bytes = 4096 + layers.drain(..count).map(|layer| layer.bytes).sum::<u64>();
            layers.insert(0, layer(bytes));
            copied += bytes;
            assert!(layers.len() <= MOST_LAYERS);
        }
        assert!(copied < 2000 * 4096 * 20, "{copied}");
    }
}
