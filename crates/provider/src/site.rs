//! What every provider starts a guest from.

use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_spec::Provider;
use belljar_storage::Record;
use belljar_wire::{GuestConfig, LogLimits, OsText};

/// All that a provider needs to know to start one sandbox.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub name: &'a str,
    pub record: &'a Record,
    /// The folder for its private files. Without one they are in memory.
    pub data: Option<&'a Path>,
    /// Belljar's state folder, which it must not see.
    pub state: &'a Path,
}

impl Site<'_> {
    /// Where its image wants programs to start, unless that is nowhere in particular.
    pub fn workdir(self) -> Option<PathBuf> {
        let own = &self.record.image.as_ref()?.config.working_dir;
        let own = Some(normalize(&Path::new("/").join(own))).filter(|it| it.parent().is_some());
        self.record.spec.workdir.clone().or(own)
    }

    /// The workspace's path as programs see it, where the guest runs on this host.
    pub(crate) fn workspace(self) -> PathBuf {
        match (&self.record.spec.workspace, self.data) {
            (Some(workspace), _) => workspace.clone(),
            (None, Some(data)) if self.record.spec.chosen_provider() != Provider::Native => {
                data.join("workspace")
            }
            (None, _) => self.workdir().unwrap_or_else(|| self.record.spec.private_workspace()),
        }
    }
}

/// The part of a guest's configuration that is the same on every provider.
pub fn guest_config(site: Site<'_>, home: PathBuf, more: &[(&str, &Path)]) -> GuestConfig {
    let Record { spec, caller, .. } = site.record;
    let mut environment: Vec<(OsText, OsText)> =
        caller.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let user = Path::new(spec.own_user().unwrap_or(&caller.user));
    let own = [("HOME", home.as_path()), ("USER", user), ("LOGNAME", user)];
    environment.extend(own.iter().chain(more).map(|(name, value)| (name.into(), value.into())));
    let given = spec.env.iter().filter_map(|pair| Some((&pair.name, pair.value.as_ref()?)));
    environment.extend(given.map(|(name, value)| (name.into(), value.into())));
    let usual = LogLimits::default();
    let log_limits = LogLimits {
        stream_bytes: spec.log_size.map_or(usual.stream_bytes, |size| size.0),
        total_bytes: spec.total_log_size.map_or(usual.total_bytes, |size| size.0),
        finished_processes: spec
            .finished_processes
            .map_or(usual.finished_processes, |count| count as usize),
    };
    GuestConfig {
        log_limits,
        workspace: site.workspace(),
        home,
        environment,
        seeds: caller.seeds(),
        idle_timeout: spec.idle_timeout.map(|time| time.0),
        idle_by_requests: spec.idle_by_requests == Some(true),
        ttl: spec.ttl.map(|time| time.0),
        ..GuestConfig::default()
    }
}
