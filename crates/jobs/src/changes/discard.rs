//! Drops changes that a sandbox holds.

use std::path::PathBuf;

use belljar_base::blocking;
use belljar_storage::events::What;
use belljar_storage::{Base, Baseline, Record, Volume, Volumes};
use belljar_wire::{Flush, Result};

use super::difference::Standing;
use super::hunks::{self, Fate};
use super::lay::{Laying, Means};
use super::scratch::Scratch;
use super::select::{Named, marked, to_discard};
use super::{ApplyOptions, Change, Changes, Diff, snapshots};

impl Changes {
    /// Stops the sandbox and drops the changes to these paths, and to what is in them. A relative
    /// path starts from the workspace. Returns what was dropped.
    pub async fn discard(
        &self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Vec<Change>> {
        let paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        self.discard_chosen(&paths.into_iter().fold(ApplyOptions::new(), ApplyOptions::path)).await
    }

    /// As [`discard`](Self::discard), for the paths or hunks that `options` would apply: with
    /// neither, for every change. Of its other settings, only the expected digest counts.
    pub async fn discard_chosen(&self, options: &ApplyOptions) -> Result<Vec<Change>> {
        if options.hunks.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let lock = self.sandbox.lock().await?;
        // It is first tried on the running sandbox, so that a refusal costs no process its life.
        let (mut baseline, compared, dropped, mut listed, _scratch) = loop {
            let (baseline, was_running) = (Baseline::now(), self.sandbox.is_running()?);
            let compared = self.compare().await?;
            let all: Vec<_> = compared.iter().map(|(_, comparison)| comparison).collect();
            let named = Named::new(&options.paths, &all)?;
            super::digest::check(options, &all, &named).await?;
            named.check_known(&all)?;
            let scratch = Scratch::new(&self.sandbox.host().store).await?;
            let (compared, named, partly, scratch) =
                hunks::narrow((compared, named), options, Fate::Discarded, scratch).await?;
            let dropped: Vec<_> =
                compared.iter().map(|(_, it)| to_discard(it, &named)).collect::<Result<_>>()?;
            if !was_running {
                break (baseline, compared, dropped, partly, scratch);
            }
            self.sandbox.stop_under(lock.as_ref()).await?;
        };
        if options.paths.is_empty() && options.hunks.is_none() {
            let listed = Diff::new(compared.into_iter().map(|(_, it)| it).collect()).changes();
            return self.hold_nothing().await.map(|()| listed);
        }
        let ((state, data), mut record) = (self.folders()?, Record::clone(&self.sandbox.record()));
        let rebuilt = blocking(move || {
            let mut flush = Flush::new(&data);
            for ((role, comparison), dropped) in compared.iter().zip(&dropped) {
                let Some(volume) = record.volumes.by_role.get_mut(role) else { continue };
                // Files in a shared layer must not become writable under another name.
                let means = if volume.base.layers.is_empty() { Means::Link } else { Means::Copy };
                let layers = volume.base.in_force(&state);
                *volume =
                    Volume::over(Base { applied: layers.clone(), layers, ..volume.base.clone() })?;
                let (writable, kept) =
                    (volume.prepare(&state, &data)?, marked(comparison, dropped, false));
                let (host, under, source) =
                    (&*comparison.host, &*comparison.base, &*comparison.held);
                Laying { host, under, source, means }.lay(&writable, kept.clone())?;
                flush.tree(&writable);
                let unknown = kept.filter(|it| it.standing == Standing::Unknown);
                baseline.remember(unknown.map(|it| host.join(&it.path)));
                let rows = comparison.describe(marked(comparison, dropped, true), |it| it.summary);
                listed.extend(rows.into_iter().map(|(change, _)| change));
            }
            // The folders that held these changes are deleted next.
            flush.finish().map(|()| (Volumes { baseline, ..record.volumes }, listed))
        });
        match rebuilt.await {
            Ok((volumes, listed)) => {
                self.sandbox.replace_volumes(volumes, None).await?;
                self.sandbox.note(What::Discarded { paths: super::recorded::paths(&listed) });
                Ok(listed)
            }
            Err(error) => self.sandbox.remove_stale_folders().await.and(Err(error)),
        }
    }

    /// Stops the sandbox, drops every change, and gives it the host folder as that is now. Its home
    /// folder stays as it is.
    pub async fn discard_all(&self) -> Result<()> {
        let lock = self.sandbox.lock().await?;
        self.held_record()?;
        self.sandbox.stop_under(lock.as_ref()).await?;
        self.hold_nothing().await
    }

    /// As [`discard_all`](Self::discard_all), and returns what was dropped if that can be listed.
    #[doc(hidden)]
    pub async fn discard_all_listing(&self) -> Result<Vec<Change>> {
        let lock = self.sandbox.lock().await?;
        self.held_record()?;
        self.sandbox.stop_under(lock.as_ref()).await?;
        let compared = self.compare().await.unwrap_or_default().into_iter();
        let listed = Diff::new(compared.map(|(_, comparison)| comparison).collect()).changes();
        self.hold_nothing().await.map(|()| listed)
    }

    async fn hold_nothing(&self) -> Result<()> {
        self.sandbox.note(What::Discarded { paths: vec![".".to_owned()] });
        let mut volumes = self.sandbox.record().volumes.clone();
        for volume in volumes.by_role.values_mut() {
            if let Some(host) = &volume.base.host {
                *volume = Volume::over(Base::of(host))?;
            }
        }
        self.sandbox
            .replace_volumes(Volumes { baseline: Baseline::now(), ..volumes }, None)
            .await?;
        // The changes go first, to make room. If there is still none, the next start tries again.
        if let Some(folder) = self.sandbox.folder() {
            let _ =
                snapshots::give_base(&self.sandbox.host().store, folder, &self.sandbox.record())
                    .await;
        }
        self.sandbox.reload().map(drop)
    }
}
