//! What `belljar serve` needs to hold its clients to a policy. None of it is part of the API.

mod held;
mod schemas;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_wire::Result;
use belljar_wire::network::HostRule;
use serde_json::{Map, Value};

pub(crate) use self::held::forget_unused_secrets;
pub use self::held::{HeldFolder, SECRETS_FOLDER};
use crate::belljar::new_record;
use crate::checkpoint::Shelf;
use crate::provider::Caller;
use crate::sandbox::FallbackLimits;
use crate::{Belljar, Sandbox, SandboxSpec, name};

/// The options that are set, by their names in JSON.
pub type Options = Map<String, Value>;

type Check = dyn Fn(&Options) -> Result<()> + Send + Sync;
type CheckpointCheck = dyn Fn(Option<Options>) -> Result<()> + Send + Sync;

/// Has the last word on a sandbox's options, once every path in them is real.
#[derive(Clone, Default)]
pub(crate) struct Guard(Option<(Arc<Check>, Arc<CheckpointCheck>)>);

impl Guard {
    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn check(&self, spec: &SandboxSpec) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |(check, _)| check(&spec.options()?))
    }

    /// For the very record that is used, since its name can pass to another at any time.
    pub fn check_checkpoint(&self, rights: Option<Options>) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |(_, check)| check(rights))
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Guard").finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl Belljar {
    /// Has `check` decide on the options of each sandbox that is made or changed, and
    /// `check_checkpoint` on the rights of each user's checkpoint that is restored or forked.
    pub fn with_guard(
        mut self,
        check: impl Fn(&Options) -> Result<()> + Send + Sync + 'static,
        check_checkpoint: impl Fn(Option<Options>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.guard = Guard(Some((Arc::new(check), Arc::new(check_checkpoint))));
        self
    }

    /// Gives the `memory` and `pids` of `limits` to each new sandbox that lacks its own, where the
    /// host can enforce them.
    pub fn with_fallback_limits(mut self, limits: &SandboxSpec) -> Self {
        self.fallback_limits = FallbackLimits::of(limits);
        self
    }

    /// As [`create`](Self::create), from a checkpoint or not, and temporary or not.
    pub async fn create_as(
        &self,
        name: &str,
        checkpoint: Option<&str>,
        spec: SandboxSpec,
        is_temporary: bool,
    ) -> Result<Sandbox> {
        self.store.folder(name)?;
        match checkpoint {
            Some(checkpoint) => self.fork(Shelf::User, name, checkpoint, spec, is_temporary).await,
            None => Sandbox::create(self, name, new_record(self, spec, is_temporary)?).await,
        }
    }

    pub fn sandbox_names(&self) -> Result<Vec<String>> {
        self.store.names()
    }

    pub fn state_folder(&self) -> &Path {
        self.store.root()
    }

    /// The files that [`Sandbox::rights`] come from. Each is replaced when it changes.
    pub fn record_files(&self, name: &str) -> Result<[PathBuf; 2]> {
        let folder = self.store.folder(name)?;
        Ok([folder.record_file(), crate::session::record_file(&folder)])
    }
}

#[doc(hidden)]
impl Sandbox {
    /// Its options without the values of variables and, of a session, what that may reach.
    pub fn rights(&self) -> Result<Options> {
        let mut rights = self.record().spec.shown_options()?;
        rights.extend(self.folder().map(crate::session::rights).transpose()?.unwrap_or_default());
        Ok(rights)
    }

    /// As [`Belljar::get_or_create`], for a sandbox that exists and a caller in no project.
    pub async fn start_if_it_has(&self, spec: SandboxSpec) -> Result<()> {
        self.start_as(&spec.resolve(&Caller::current())?, None).await
    }

    /// As [`inspect`](Self::inspect), with only what its record says.
    pub fn describe(&self) -> Result<crate::SandboxInfo> {
        self.summary()
    }
}

#[doc(hidden)]
impl SandboxSpec {
    pub fn from_json(options: Options) -> Result<Self> {
        Self::from_options(options)
    }

    pub fn to_json(&self) -> Result<Options> {
        self.options()
    }

    /// The name of every option.
    pub fn option_names() -> Result<Vec<String>> {
        Ok(Self::default().all_options()?.into_iter().map(|(name, _)| name).collect())
    }

    pub fn over(&self, defaults: &Self) -> Result<Self> {
        defaults.overlaid_with(self)
    }

    /// Reads the files and variables that it names. Relative paths start from `folder`.
    pub fn resolved_in(mut self, folder: &Path) -> Result<Self> {
        self.resolve_against(Some(folder), &Caller::current()).map(|()| self)
    }

    /// With what its provider would take from this process's environment.
    pub fn with_provider_defaults(self) -> Result<Self> {
        self.with_remote_defaults()
    }
}

/// Where an absolute path leads, though its end may be missing.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    crate::host_path::trace(path).filter(|_| path.is_absolute()).map(|trace| trace.real)
}

/// Reads `HOST[:PORT]`.
pub fn host_rule(text: &str) -> Result<HostRule> {
    crate::network::parse_rule(text)
}

/// Reads `NAME@HOST[:PORT][=FILE]`.
pub fn secret_parts(text: &str) -> Result<(String, HostRule, Option<PathBuf>)> {
    crate::network::Secret::parse(text).map(|secret| (secret.name, secret.rule, secret.file))
}

/// Where a Git repository is.
#[derive(Clone, Debug, PartialEq)]
pub enum GitPlace {
    /// `SCHEME://HOST[:PORT]`
    Server(String),
    /// A real path on this host.
    Local(PathBuf),
}

/// `prefix`, a dash and twelve random digits.
pub fn random_name(prefix: &str) -> Result<String> {
    name::random(prefix)
}

/// Refuses what cannot be part of a path. `what` says which name it is.
pub fn check_name(what: &str, text: &str) -> Result<()> {
    name::check(what, text)
}

/// A small file as people save it.
pub fn read_settings(path: &Path) -> Result<String> {
    crate::text::read_settings(path)
}
