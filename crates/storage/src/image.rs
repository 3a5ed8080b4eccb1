//! An image's record, which sandboxes and checkpoints keep a copy of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::{Base, Layer};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    version: u32,
    /// `sha256:` and the digest of its configuration.
    pub id: String,
    pub config: Config,
    /// The topmost first.
    pub layers: Vec<Layer>,
}

/// How an image wants to be run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ImageConfig")]
pub struct Config {
    /// Its variables, each as `NAME=VALUE`.
    pub env: Vec<String>,
    /// The program that runs when none is given, with its first arguments.
    pub entrypoint: Vec<String>,
    /// What follows the entry point.
    pub cmd: Vec<String>,
    /// The folder that programs start in, or empty.
    pub working_dir: String,
    /// `USER[:GROUP]`, or empty for root.
    pub user: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// The ports that it says it listens on, such as `80/tcp`.
    pub exposed_ports: BTreeSet<String>,
    /// What runs shell text in a build from it, or empty for `/bin/sh -c`.
    pub shell: Vec<String>,
    /// Its `ONBUILD` instructions.
    pub on_build: Vec<String>,
}

impl Image {
    /// `layers` are `stackable`.
    pub fn new(id: &Digest, config: Config, layers: Vec<Layer>) -> Self {
        Self { version: VERSION, id: id.to_string(), config, layers }
    }

    /// One that was made here, and is known by what it holds.
    pub fn of(config: Config, layers: Vec<Layer>) -> Self {
        Self::new(&Digest::of_json(&(&config, &layers)), config, layers)
    }

    pub fn base(&self) -> Base {
        Base { layers: self.layers.clone(), ..Base::default() }
    }

    /// The topmost first.
    pub fn folders(&self, state: &Path) -> Vec<PathBuf> {
        self.layers.iter().map(|layer| layer.files(state)).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }
}
