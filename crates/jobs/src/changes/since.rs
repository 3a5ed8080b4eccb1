//! Compares a sandbox with a checkpoint.

use belljar_base::blocking;
use belljar_provider::remote::Scope;
use belljar_storage::{Shelf, Volume, pin_layers};
use belljar_wire::Result;

use super::classify::classify;
use super::difference::Comparison;
use super::scan::{Circumstances, compare};
use super::scratch::Scratch;
use super::{Changes, Diff};

impl Changes {
    /// What differs between a checkpoint of the same host folder and the sandbox as it is. It is
    /// for reading: its digest and its hunks are not those of an apply.
    pub async fn diff_from(&self, checkpoint: &str) -> Result<Diff> {
        let (host, _lock) = (self.sandbox.host(), self.sandbox.lock().await?);
        let (record, (state, data)) = (self.held_record()?, self.folders()?);
        let (_pin, scratch) = (pin_layers(&host.store).await?, Scratch::new(&host.store).await?);
        let saved = host.checkpoint_to_use(Shelf::User, checkpoint)?;
        crate::checkpoint::check_fits(&saved, checkpoint, &record.spec)?;
        self.sandbox.pull(Scope::Held).await?;
        blocking(move || {
            let mut compared = Vec::new();
            for (role, volume, folder) in record.volumes.held() {
                let Some(then) = saved.volumes.get(&role) else { continue };
                let floor = volume.floor(&state, &data)?;
                // What both sides share is not searched.
                let old_floor = match then.snapshot == volume.base.snapshot {
                    true => floor.clone(),
                    false => Volume::over(then.clone())?.floor(&state, &scratch.path)?,
                };
                let base = then.layers.iter().map(|it| it.files(&state)).chain(old_floor).collect();
                let held = [volume.trees(&state, &data)?, floor].concat();
                let sides = Comparison { base, held, ..Comparison::of(role, folder) };
                compared.push((role, compare(sides, &Circumstances::default())?));
            }
            classify(&mut compared)?;
            Ok(Diff::new(compared.into_iter().map(|(_, it)| it).collect()).keeping(scratch))
        })
        .await
    }
}
