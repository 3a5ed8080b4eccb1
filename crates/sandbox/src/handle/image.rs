//! A `native` sandbox's image.

use belljar_image::PullOptions;
use belljar_provider::Site;
use belljar_storage::images::Pinned;
use belljar_storage::{Record, Role, Volume};
use belljar_wire::Result;

use super::Sandbox;
use crate::{Furnished, Host};

impl Sandbox {
    /// The words that its image runs when it is given no command, and the folder to run them in.
    pub fn entry_point(&self) -> Option<(Vec<String>, std::path::PathBuf)> {
        let record = self.record();
        let config = &record.image.as_ref()?.config;
        let words = [config.entrypoint.as_slice(), &config.cmd].concat();
        let state = self.host().store.root();
        let site = Site { name: self.name(), record: &record, data: None, state };
        (!words.is_empty()).then(|| (words, site.workdir().unwrap_or_else(|| self.workspace())))
    }
}

/// Gives a new record the options of its dev container, if it is to have one.
pub(super) async fn furnish(host: &Host, record: &mut Record) -> Result<Option<Furnished>> {
    if record.spec.devcontainer.is_none() || record.image.is_some() {
        return Ok(None);
    }
    let furnished = (host.hooks.furnish)(host, &record.spec).await?;
    (record.spec, record.warnings) = (furnished.spec.clone(), furnished.warnings.clone());
    Ok(Some(furnished))
}

/// Gives a new record the image that its options name, which is pulled if need be. The layers are
/// safe while the answer is held, or once the record has been saved.
pub(super) async fn attach(host: &Host, record: &mut Record) -> Result<Option<Pinned>> {
    let Some(name) = record.spec.native_image().filter(|_| record.image.is_none()) else {
        return Ok(None);
    };
    let binary = host.binary(&record.spec)?;
    let options = record.spec.ca_file.iter().fold(PullOptions::new(), PullOptions::ca_file);
    let pinned = belljar_image::obtain(&host.store, &binary, name, &options).await?;
    record.volumes.by_role.insert(Role::Root, Volume::over(pinned.image.base())?);
    record.image = Some(pinned.image.clone());
    Ok(Some(pinned))
}
