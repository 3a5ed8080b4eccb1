//! A session's `session.json`, in its sandbox's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::Path;

use belljar_base::units::{Size, Time};
use belljar_sandbox::Sandbox;
pub(super) use belljar_storage::json::save;
use belljar_storage::{Folder, json};
use belljar_wire::{Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::remote::Repository;
use super::setup::{Setup, SetupRun};

pub const VERSION: u32 = 1;
const FILE: &str = "session.json";
const DEFAULT_TRANSFER_LIMIT: Size = Size(4 << 30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    pub version: u32,
    pub repository: String,
    pub branch: String,
    /// As it was given. Without one it is the default branch.
    pub base: Option<String>,
    pub pull_request: Option<u64>,
    pub depth: Option<NonZeroU32>,
    /// The variable's name, never its value.
    pub token_env: Option<String>,
    pub author: Option<(String, String)>,
    pub github_api: Option<String>,
    pub allowed_submodules: Vec<String>,
    pub transfer_limit: Option<Size>,
    pub setup: Setup,
    pub teardown: Option<String>,
    pub teardown_timeout: Option<Time>,

    /// The sandbox was made for the session, so nobody had files in it before the checkout.
    pub is_own_sandbox: bool,
    pub is_checked_out: bool,
    pub last_setup: Option<SetupRun>,
    pub is_retired: bool,
    pub submodules: SubmoduleReport,
    /// The key of the base that it was forked from.
    pub warm_base: Option<String>,
    /// By branch.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pushes: BTreeMap<String, Pushes>,
}

/// The commits of a remote's branch that only this session has put there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pushes {
    pub tip: String,
    /// What the branch had before them, unless the session created it.
    pub over: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SubmoduleReport {
    /// The ids of the mirrors that they came from.
    pub mirrors: BTreeSet<String>,
    /// Why each that was left out was.
    pub warnings: Vec<String>,
}

impl SessionRecord {
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.folder().map(Self::find).transpose()?.flatten().ok_or_else(|| {
            let message = format!("there is no session named {}", sandbox.name());
            Error::new(ErrorCode::NotFound, message).with_hint("`belljar session start` makes one")
        })
    }

    pub fn find(folder: &Folder) -> Result<Option<Self>> {
        load(&folder.path().join(FILE))
    }

    pub fn save(&self, sandbox: &Sandbox) -> Result<()> {
        sandbox.folder().map_or(Ok(()), |folder| save(&folder.path().join(FILE), self))
    }

    pub fn origin(&self) -> Result<Repository> {
        let mut origin = Repository::parse(&self.repository)?;
        origin.depth = self.depth;
        Ok(origin)
    }

    /// The name and the email to commit with.
    pub fn identity(&self, sandbox: &Sandbox) -> (String, String) {
        let own = &sandbox.record().caller.git;
        self.author.clone().unwrap_or_else(|| (own.name.clone(), own.email.clone()))
    }

    /// What the remote's branch had before the session's pushes, if those led to `tip`.
    pub fn pushed_over(&self, tip: &str) -> Option<&String> {
        self.pushes.get(&self.branch).filter(|own| own.tip == tip)?.over.as_ref()
    }

    pub fn transfer_limit(&self) -> Size {
        self.transfer_limit.unwrap_or(DEFAULT_TRANSFER_LIMIT)
    }
}

pub fn record_file(folder: &Folder) -> std::path::PathBuf {
    folder.path().join(FILE)
}

/// Nothing, if the file is missing.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    json::load(path, VERSION, "repair it, or run `belljar rm --force` on its sandbox")
}
