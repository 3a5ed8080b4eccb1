//! What the operator lets clients do.

mod hosts;
mod judge;
mod limits;
mod paths;
mod quota;
#[cfg(test)]
mod tests;
mod webhook;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar::session::GitPlace;
use belljar::state::real_path;
use belljar::text::read_settings;
use belljar::units::{Size, Time};
use belljar::{Error, Options, Result, SandboxSpec};
use serde::Deserialize;
use serde_json::Value;

use self::hosts::Hosts;
pub use self::judge::SERVED_LABEL;
use self::limits::Highest;
use self::paths::Folders;
pub use self::quota::Quota;
use self::quota::Quotas;
pub use self::webhook::Webhook;
use crate::previews::Pattern;

/// No tenant alone can take all of the connections or the buffers.
pub const TENANTS_TO_FILL_A_CAP: usize = 4;
const MEBIBYTE: u64 = 1 << 20;
const FALLBACK_MEMORY: u64 = 4096 * MEBIBYTE;
const FALLBACK_PIDS: u64 = 2048;
const FALLBACK_DISK: u64 = 10240 * MEBIBYTE;

pub struct Policy {
    /// Without any, clients have all the rights of the server's user.
    rules: Option<Rules>,
    defaults: SandboxSpec,
    pub caps: Caps,
    pub server_names: Vec<String>,
    pub preview_url: Option<Pattern>,
    pub webhooks: Vec<Webhook>,
    quotas: Quotas,
}

struct Rules {
    folders: Folders,
    hosts: Hosts,
    variables: Vec<String>,
    git_servers: Vec<GitPlace>,
    git_tokens: Vec<String>,
    /// Without a port, any.
    listen: Vec<(IpAddr, Option<u16>)>,
    choices: Options,
    /// The operator's own, which need no permission.
    defaults: Options,
    highest: Highest,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Caps {
    pub sandboxes: usize,
    pub connections: NonZeroUsize,
    pub json_body: Size,
    pub upload: Size,
    pub buffers: Size,
    client_timeout: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    server_names: Vec<String>,
    allow: Allow,
    choices: Options,
    defaults: Options,
    highest: Options,
    caps: Caps,
    preview_url: Option<String>,
    quota: Quota,
    tenants: HashMap<String, Quota>,
    webhooks: Vec<webhook::Written>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Allow {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    variables: Vec<String>,
    hosts: Vec<String>,
    secrets: Vec<String>,
    git_servers: Vec<String>,
    git_tokens: Vec<String>,
    listen: Vec<String>,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            sandboxes: 64,
            connections: const { NonZeroUsize::new(1024).unwrap() },
            json_body: Size(16 * MEBIBYTE),
            upload: Size(1024 * MEBIBYTE),
            buffers: Size(256 * MEBIBYTE),
            client_timeout: Some(Time(Duration::from_secs(30))),
        }
    }
}

impl Caps {
    /// How long a client may leave a request or an answer unfinished, or a connection unused.
    pub fn patience(&self) -> Option<Duration> {
        self.client_timeout.map(|time| time.0)
    }
}

impl Policy {
    pub fn unrestricted() -> Self {
        let caps = Caps {
            sandboxes: usize::MAX,
            connections: NonZeroUsize::MAX,
            json_body: Size(256 * MEBIBYTE),
            upload: Size(u64::MAX),
            buffers: Size(1024 * MEBIBYTE),
            client_timeout: None,
        };
        Self {
            rules: None,
            defaults: SandboxSpec::new(),
            caps,
            server_names: Vec::new(),
            preview_url: None,
            webhooks: Vec::new(),
            quotas: Quotas::default(),
        }
    }

    /// Private `native` sandboxes without a network, and nothing of the host.
    pub fn closed(state: &Path) -> Result<Self> {
        Self::new(File::default(), Path::new("/"), state)
    }

    pub fn read(path: &Path, state: &Path) -> Result<Self> {
        let text = read_settings(path)?;
        let file = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1;
            Error::invalid(format!("{}:{line}: {}", path.display(), error.message().trim()))
        })?;
        let path = std::path::absolute(path).map_err(|cause| Error::io("find", path, cause))?;
        let policy = Self::new(file, path.parent().unwrap_or(&path), state);
        let policy = policy.map_err(|error| error.context(path.display()))?;
        policy.keep_from_clients(&path).map(|()| policy)
    }

    pub fn is_unrestricted(&self) -> bool {
        self.rules.is_none()
    }

    /// Refuses a place for one of the server's own files that a client could change.
    pub fn keep_from_clients(&self, path: &Path) -> Result<()> {
        self.rules.as_ref().map_or(Ok(()), |rules| rules.folders.keep_from_clients(path))
    }

    /// For a sandbox that has none of its own, where the host can enforce them.
    pub fn fallback_limits(&self) -> SandboxSpec {
        if self.is_unrestricted() {
            return SandboxSpec::new();
        }
        let host = rustix::system::sysinfo();
        let half = host.totalram * u64::from(host.mem_unit) / 2 / MEBIBYTE * MEBIBYTE;
        SandboxSpec::new().memory(half.min(FALLBACK_MEMORY)).pids(FALLBACK_PIDS).disk(FALLBACK_DISK)
    }

    pub fn longest(&self, limit: &str) -> Option<Duration> {
        self.rules.as_ref()?.highest.of(limit).map(Duration::from_secs_f64)
    }

    /// With what the caps give where the policy says nothing.
    pub fn quota_of(&self, tenant: &str) -> Quota {
        let quota = self.quotas.of(tenant);
        let share = self.caps.connections.get().div_ceil(TENANTS_TO_FILL_A_CAP);
        Quota {
            sandboxes: quota.sandboxes.or(Some(self.caps.sandboxes)),
            connections: quota.connections.or(Some(share)),
            ..quota
        }
    }

    /// The options of a new sandbox, for what a client has asked.
    pub fn complete(&self, asked: &SandboxSpec) -> Result<SandboxSpec> {
        self.defaults.overlaid_with(asked)
    }

    fn new(file: File, folder: &Path, state: &Path) -> Result<Self> {
        let File {
            server_names,
            allow,
            choices,
            defaults,
            highest,
            caps,
            preview_url,
            quota,
            tenants,
            webhooks,
        } = file;
        if caps.patience().is_some_and(|patience| patience.is_zero()) {
            return Err(Error::invalid("client-timeout must be more than 0"));
        }
        let section = |name: &'static str| move |error: Error| error.context(name);
        let highest = Highest::new(highest).map_err(section("[highest]"))?;
        let defaults = SandboxSpec::from_toml(defaults)
            .and_then(|defaults| {
                highest.as_defaults()?.overlaid_with(&defaults.resolved_in(folder)?)
            })
            .map_err(section("[defaults]"))?;
        let set = defaults.options()?;
        let quotas = Quotas::new(quota, tenants, &set)?;
        let preview_url = preview_url.as_deref().map(Pattern::parse).transpose()?;
        let webhooks = webhooks.into_iter().map(webhook::Written::read).collect::<Result<_>>()?;
        let rules = Rules {
            folders: Folders::new(&allow, &set, folder, state).map_err(section("[allow]"))?,
            hosts: Hosts::new(&allow, &set, folder).map_err(section("[allow]"))?,
            git_servers: parse_all(&allow.git_servers, |text| git_server(text, folder))?,
            listen: parse_all(&allow.listen, listen_address)?,
            variables: allow.variables,
            git_tokens: allow.git_tokens,
            choices: judge::read_choices(choices, folder).map_err(section("[choices]"))?,
            defaults: set,
            highest,
        };
        for place in &rules.git_servers {
            // The host's Git would run the hooks that a client left there.
            if let GitPlace::Local(folder) = place {
                rules.folders.keep_apart_from_clients(folder)?;
            }
        }
        let policy = Self {
            rules: Some(rules),
            defaults,
            caps,
            server_names,
            preview_url,
            webhooks,
            quotas,
        };
        policy.judge_whole(&policy.defaults.options()?).map_err(section("[defaults]"))?;
        Ok(policy)
    }
}

fn parse_all<T>(texts: &[String], parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    texts.iter().map(|text| parse(text).map_err(|error| error.context("[allow]"))).collect()
}

fn git_server(text: &str, folder: &Path) -> Result<GitPlace> {
    let Some((_, rest)) = text.split_once("://") else {
        return existing(Path::new(text), folder).map(GitPlace::Local);
    };
    // A submodule can lead to any repository on its server, so a narrower entry would deceive.
    if rest.trim_end_matches('/').contains('/') {
        return Err(Error::invalid("a Git server is a URL without a path, or a folder")
            .with_hint("write https://example.com"));
    }
    GitPlace::of(text)
}

fn listen_address(text: &str) -> Result<(IpAddr, Option<u16>)> {
    let with_port = text.parse().map(|address: SocketAddr| (address.ip(), Some(address.port())));
    with_port
        .or_else(|_| text.parse().map(|address| (address, None)))
        .map_err(|_| Error::invalid(format!("{text:?} is not ADDR or ADDR:PORT")))
}

/// The real path of one that the policy names.
fn existing(path: &Path, folder: &Path) -> Result<PathBuf> {
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    let whole = in_home.map_or_else(|| folder.join(path), |(rest, home)| home.join(rest));
    if path.as_os_str().is_empty() {
        return Err(Error::invalid("a path is empty"));
    }
    whole.metadata().map_err(|cause| Error::io("find", path, cause))?;
    real_path(&whole).ok_or_else(|| Error::invalid(format!("{} leads nowhere", path.display())))
}

/// The items of a list, or else the one value.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
