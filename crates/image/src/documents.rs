//! The JSON that describes an image, in OCI's form or Docker's.

use std::collections::BTreeMap;

use belljar_base::text::printable;
use belljar_storage::images::{Config, Digest};
use belljar_wire::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// This machine's processor, as images name it.
pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
pub const LARGEST_DOCUMENT: u64 = 8 << 20;
pub const DEEPEST_INDEX: usize = 4;

/// A manifest, or an index of them.
#[derive(Deserialize)]
pub struct Manifest {
    pub manifests: Option<Vec<Descriptor>>,
    pub config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
}

#[derive(Clone, Deserialize)]
pub struct Descriptor {
    pub digest: Digest,
    pub size: u64,
    pub platform: Option<Platform>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Deserialize)]
pub struct Platform {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
    variant: Option<String>,
}

#[derive(Deserialize)]
pub struct ConfigFile {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Settings>,
    rootfs: Option<RootFs>,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Option<Vec<Digest>>,
}

/// Docker writes `null` for what is not set.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    env: Option<Vec<String>>,
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    working_dir: Option<String>,
    user: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    exposed_ports: Option<BTreeMap<String, IgnoredAny>>,
    shell: Option<Vec<String>>,
    on_build: Option<Vec<String>>,
}

/// `what` says which document it is.
pub fn parse<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|cause| Error::invalid(format!("its {what} is damaged: {}", quote(cause))))
}

/// Makes a stranger's text fit for a message.
pub fn quote(text: impl ToString) -> String {
    printable(&text.to_string().trim().chars().take(300).collect::<String>())
}

impl Manifest {
    /// The configuration, and the layers with the lowest first.
    pub fn parts(self) -> Result<(Descriptor, Vec<Descriptor>)> {
        let config = self.config.ok_or_else(|| {
            Error::invalid("its manifest is neither OCI's nor Docker's version 2")
                .with_hint("push it again with a current tool")
        })?;
        Ok((config, self.layers.unwrap_or_default()))
    }
}

/// The entry of an index that every processor like this machine's can run, or else one that some can.
pub fn for_this_machine(entries: &[Descriptor]) -> Result<&Descriptor> {
    let rank = |entry: &&Descriptor| match &entry.platform {
        Some(platform) => {
            !matches!(platform.variant.as_deref(), None | Some("" | "v1" | "v8")) as u8
        }
        None => 2,
    };
    let fitting = entries.iter().filter(|it| it.platform.as_ref().is_none_or(Platform::fits));
    fitting.min_by_key(rank).ok_or_else(|| foreign(entries.iter().flat_map(|it| &it.platform)))
}

fn foreign<'a>(platforms: impl Iterator<Item = &'a Platform>) -> Error {
    // An index lists its attestations under this name.
    let real = platforms.filter(|platform| platform.os != "unknown");
    let names: Vec<_> = real.map(|it| format!("{}/{}", it.os, it.architecture)).collect();
    let offered = if names.is_empty() { "no machine".to_owned() } else { quote(names.join(", ")) };
    let message = format!("it is for {offered}, and this machine is linux/{ARCHITECTURE}");
    Error::new(ErrorCode::FeatureNotSupported, message)
}

impl Platform {
    fn fits(&self) -> bool {
        matches!(&*self.os, "" | "linux") && matches!(&*self.architecture, "" | ARCHITECTURE)
    }
}

impl ConfigFile {
    /// With the digest of each layer's plain archive, the lowest first.
    pub fn parts(self) -> Result<(Config, Vec<Digest>)> {
        let not_an_image = || Error::invalid("it is not an image of a root file system");
        let layers = self.rootfs.ok_or_else(not_an_image)?.diff_ids.unwrap_or_default();
        if !self.platform.fits() {
            return Err(foreign([&self.platform].into_iter()));
        }
        let settings = self.config.unwrap_or_default();
        let config = Config {
            env: settings.env.unwrap_or_default(),
            entrypoint: settings.entrypoint.unwrap_or_default(),
            cmd: settings.cmd.unwrap_or_default(),
            working_dir: settings.working_dir.unwrap_or_default(),
            user: settings.user.unwrap_or_default(),
            labels: settings.labels.unwrap_or_default(),
            exposed_ports: settings.exposed_ports.unwrap_or_default().into_keys().collect(),
            shell: settings.shell.unwrap_or_default(),
            on_build: settings.on_build.unwrap_or_default(),
        };
        Ok((config, layers))
    }
}

pub fn endless_index() -> Error {
    Error::invalid("its indexes lead only to more indexes")
}
