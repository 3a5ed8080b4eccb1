//! One `belljar.toml`, and what the user must accept of it.

use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{narrowing, patterns};
use crate::{Caller, SandboxSpec, env_file};

pub const NAME: &str = "belljar.toml";

pub(super) struct ProjectFile {
    pub path: PathBuf,
    pub spec: SandboxSpec,
}

/// The options of a project's `belljar.toml` that widen a sandbox.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The file.
    pub file: PathBuf,
    /// By name, with real paths. A variable that takes your own value is `null`.
    pub options: Map<String, Value>,
    /// Of the options as they are written, and as they are here.
    #[serde(skip)]
    pub fingerprints: [String; 2],
}

/// The files in and above a real folder, outermost first.
pub fn paths(folder: &Path) -> Vec<PathBuf> {
    let places = folder.ancestors().map(|folder| folder.join(NAME));
    let mut found: Vec<_> = places.filter(|path| path.symlink_metadata().is_ok()).collect();
    found.reverse();
    found
}

impl ProjectFile {
    pub fn read(path: &Path) -> Result<Self> {
        // A pipe would never end.
        if !path.is_file() {
            return Err(Error::invalid(format!("{} is not a regular file", path.display())));
        }
        let mut spec = SandboxSpec::from_config(path)?;
        spec.sealed.extend(path.canonicalize());
        Ok(Self { path: path.to_owned(), spec })
    }

    /// With all its options, if the user has accepted those that widen.
    pub fn resolve(
        self,
        caller: &Caller,
        trusted: impl Fn(&Path) -> Result<Vec<String>>,
    ) -> Result<Self> {
        let written = narrowing::widening(&self.spec)?;
        if written.is_empty() {
            return Ok(self);
        }
        let trusted = trusted(&self.path)?;
        // First, so that nothing is opened on the word of a file that nobody has read.
        if !trusted.contains(&fingerprint(&written)) {
            return Err(self.refusal(&written, !trusted.is_empty()));
        }
        let mut spec = self.located(caller)?;
        if !trusted.contains(&fingerprint(&granted(&spec)?)) {
            return Err(self.refusal(&written, true));
        }
        spec.resolve_variables().map_err(|error| error.context(self.path.display()))?;
        // What these hold can start programs on the host, and is not in the fingerprint.
        let directing: Vec<_> = spec.remote_files().map(|(path, _)| path.clone()).collect();
        spec.sealed.extend(directing);
        Ok(Self { spec, ..self })
    }

    pub fn narrowing(self) -> Self {
        Self { spec: narrowing::only(&self.spec), ..self }
    }

    pub fn grant(self, caller: &Caller) -> Result<Grant> {
        let options = granted(&self.located(caller)?)?;
        let fingerprints = [&narrowing::widening(&self.spec)?, &options].map(fingerprint);
        Ok(Grant { file: self.path, options, fingerprints })
    }

    /// Its patterns name the same files, whichever folder is the workspace.
    pub fn options_for(&self, workspace: &Path) -> Result<SandboxSpec> {
        let top = self.spec.workspace.as_deref().unwrap_or(self.folder());
        let hide = patterns::moved(&self.spec.hide, top, workspace)
            .map_err(|error| error.context(self.path.display()))?;
        Ok(SandboxSpec { hide, ..self.spec.clone() })
    }

    /// A refusal of an option that the user did not type must say where it comes from.
    pub fn check_enforced_by(&self, whole: &SandboxSpec) -> Result<()> {
        let mut own = whole.needs().filter(|need| self.spec.needs().any(|own| own == *need));
        own.try_for_each(|(capability, option)| {
            whole.require(capability, &format!("{option}, in {},", self.path.display()))
        })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn located(&self, caller: &Caller) -> Result<SandboxSpec> {
        let mut spec = self.spec.clone();
        let located = spec.resolve_paths(Some(self.folder()), caller);
        located.map(|()| spec).map_err(|error| error.context(self.path.display()))
    }

    fn refusal(&self, widening: &Map<String, Value>, has_changed: bool) -> Error {
        let names: Vec<_> = widening.keys().map(|name| name.replace('_', "-")).collect();
        let state = if has_changed { "has changed since it was trusted" } else { "is not trusted" };
        let (path, names) = (self.path.display(), names.join(", "));
        let message = format!("{path} widens the sandbox ({names}), and {state}");
        let hint = format!("read it, then run `belljar trust` in {}", self.folder().display());
        Error::new(ErrorCode::PermissionDenied, message).with_hint(hint)
    }
}

/// What widens, of a spec whose paths are real. A link or an `.env` file can change that while
/// `belljar.toml` stays the same.
fn granted(located: &SandboxSpec) -> Result<Map<String, Value>> {
    let mut spec = located.clone();
    let mut variables = Vec::new();
    for file in &mut spec.env_file {
        *file = file.canonicalize().map_err(|cause| Error::io("find", &*file, cause))?;
        variables.extend(env_file::read(file)?.into_iter().filter(|it| it.value.is_none()));
    }
    spec.env.splice(..0, variables);
    narrowing::widening(&spec)
}

fn fingerprint(options: &Map<String, Value>) -> String {
    let mut options = Value::from(options.clone());
    options.sort_all_objects();
    Sha256::digest(options.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}
