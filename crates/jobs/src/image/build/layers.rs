//! The steps that change an image's files, and the cache of what they made.

use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_image::Importer;
use belljar_sandbox::{Command, Host, Sandbox};
use belljar_spec::{Mapping, SandboxSpec};
use belljar_storage::images::{self, Claim, Config, Digest, Image, NewLayer, Pinned, Shelf};
use belljar_storage::{Layer, pin_layers};
use belljar_wire::{Error, ErrorCode, Result};
use serde::Serialize;

use super::additions::Additions;
use super::spec::BuildSpec;
use crate::image::commit;
use crate::session::run_observed;

/// Where a `RUN` finds a script that names its own interpreter.
pub const SCRIPT: &str = "/.belljar-script";

/// What its methods return is an image of files alone.
pub struct Workshop<'a> {
    pub host: &'a Host,
    pub importer: &'a Importer,
    pub spec: &'a BuildSpec,
    pub run_options: SandboxSpec,
}

/// All that decides what a `RUN` does, beside the files.
#[derive(Serialize)]
pub struct Job {
    pub words: Vec<String>,
    pub script: Option<String>,
    pub variables: Vec<(String, String)>,
    pub user: String,
    pub folder: PathBuf,
    pub caches: Vec<PathBuf>,
    pub is_offline: bool,
}

impl Workshop<'_> {
    /// `layers` are pinned or claimed, the topmost first.
    pub async fn stack(&self, config: Config, layers: Vec<Layer>) -> Result<Pinned> {
        let (store, staging) = (self.host.store.clone(), self.importer.staging().to_owned());
        let pin = pin_layers(&store).await?;
        blocking(move || {
            let layers = images::stackable(&store, layers, &staging, &pin)?;
            images::add(&store, &Image::of(config, layers), &pin)
        })
        .await
    }

    pub async fn add(&self, files: &Pinned, mut additions: Additions) -> Result<Pinned> {
        if additions.is_empty() {
            return Ok(files.clone());
        }
        let store = &self.host.store;
        let step = |key: &Digest| Digest::of_json(&(&files.image.layers, key)).to_string();
        let (key, mut additions) =
            blocking(move || Ok((additions.read(None)?.0, additions))).await?;
        if let Some(cached) = Shelf::Cache.find(store, &step(&key))? {
            return Ok(cached);
        }
        // The digest is taken again, since the files may have changed.
        let layer = NewLayer::new(self.importer.staging())?;
        let top = layer.files();
        let (key, bytes) = blocking(move || additions.read(Some(&top))).await?;
        let _claim = Claim::new(store, std::slice::from_ref(&key), &pin_layers(store).await?)?;
        let (step, store) = (step(&key), store.clone());
        let layer = blocking(move || layer.keep(&store, &key, bytes)).await?;
        let layers = [layer].into_iter().chain(files.image.layers.clone()).collect();
        self.remember(&step, self.stack(Config::default(), layers).await?)
    }

    pub async fn run(&self, files: &Pinned, job: Job) -> Result<Pinned> {
        let step = Digest::of_json(&(&files.image.layers, &job)).to_string();
        if !self.spec.no_cache
            && let Some(cached) = Shelf::Cache.find(&self.host.store, &step)?
        {
            self.spec.observer.step("taken from the cache");
            return Ok(cached);
        }
        let env = job.variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let config = Config { env, user: job.user.clone(), ..Config::default() };
        let image = self.stack(config, files.image.layers.clone()).await?;
        // No part of the state folder can be shown to a sandbox.
        let mounts = tempfile::tempdir().map_err(|cause| Error::os("make a folder", cause))?;
        let made = self.run_on(&image.image, &job, mounts.path()).await;
        let _ = belljar_storage::remove_tree(mounts.path());
        self.remember(&step, made?)
    }

    async fn run_on(&self, image: &Image, job: &Job, mounts: &Path) -> Result<Pinned> {
        let mut spec = self.run_options.clone().image(&image.id);
        if job.is_offline {
            (spec.network, spec.allow_host, spec.secret, spec.ca_file) = Default::default();
        }
        for (number, folder) in job.caches.iter().enumerate() {
            let host = mounts.join(number.to_string());
            belljar_storage::make_private(&host)?;
            spec.write.push(Mapping { host, inside: folder.clone() });
        }
        if let Some(script) = &job.script {
            let host = mounts.join("script");
            let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
            (std::fs::write(&host, script)
                .and_then(|()| std::fs::set_permissions(&host, executable)))
            .map_err(|cause| Error::io("write", &host, cause))?;
            spec.read.push(Mapping { host, inside: SCRIPT.into() });
        }
        let is_cut_off = !spec.shares_network() && spec.host_rules().is_empty() && !job.is_offline;
        let sandbox = Sandbox::temporary(self.host, spec).await?;
        let made = async {
            let (program, arguments) =
                job.words.split_first().ok_or_else(|| Error::invalid("it is empty"))?;
            let command = Command::new(program).args(arguments).current_dir(&job.folder);
            run_observed(&sandbox, "RUN", command, &self.spec.observer).await?;
            sandbox.stop().await?;
            commit::save_root(&sandbox, |_, _| Config::default()).await
        };
        let made = made.await;
        // What cannot be removed now, `prune` removes.
        let _ = sandbox.remove().await;
        made.map_err(as_set_up_failure).map_err(|error| match error.code() {
            ErrorCode::SetupFailed if is_cut_off => {
                error.with_hint("if it needs a host, add --allow-host")
            }
            _ => error,
        })
    }

    fn remember(&self, step: &str, made: Pinned) -> Result<Pinned> {
        Shelf::Cache.give(&self.host.store, step, &made, None).map(|_| made)
    }
}

pub fn as_set_up_failure(error: Error) -> Error {
    match error.code() {
        ErrorCode::EgressBlocked => error.with_hint("allow it with --allow-host"),
        _ if error.output().is_some() => error.with_code(ErrorCode::SetupFailed),
        _ => error,
    }
}
