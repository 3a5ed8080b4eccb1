//! Layers: trees that never change, shared by the sandboxes and checkpoints that name them.

use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Base, FILES};
use crate::{Dir, Intent, Stack, copy, make_private};

/// A look-up that misses asks every layer, and the kernel takes no more than 500.
const MOST_LAYERS: usize = 16;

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

    /// Adds to what has been applied a layer that is in `staging`.
    pub fn add_applied(&mut self, layer: Layer, state: &Path, staging: &Path) -> Result<()> {
        if merge_count(&self.applied) == 0 {
            self.applied.insert(0, layer);
            return Ok(());
        }
        let (staged, host) = (staging.join(layer.id), self.host.clone().unwrap_or_default());
        let applied = Self { layers: self.applied.clone(), ..self.clone() };
        self.applied = applied.with_copy_of(&staged.join(FILES), state, staging, &host)?.layers;
        crate::remove_tree(&staged)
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
