//! What Belljar knows of one agent. It is all data, in a file of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_base::text::read_settings;
use belljar_spec::Caller;
use belljar_spec::project::settings_folder;
use belljar_wire::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const BUILT_IN: [(&str, &str); 5] = [
    ("aider", include_str!("presets/aider.toml")),
    ("claude", include_str!("presets/claude.toml")),
    ("codex", include_str!("presets/codex.toml")),
    ("gemini", include_str!("presets/gemini.toml")),
    ("opencode", include_str!("presets/opencode.toml")),
];

/// An agent that Belljar can start.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AgentInfo {
    /// What it is started by.
    pub name: String,
    /// Its full name.
    pub description: String,
    /// The variables that can hold its key.
    pub keys: Vec<String>,
    /// Its preset, unless that is built in.
    pub file: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Preset {
    #[serde(default)]
    pub description: String,
    pub command: Vec<String>,
    /// The command that installs it.
    pub install: Option<String>,
    #[serde(default)]
    pub quiet_hosts: Vec<String>,
    /// The user's files and folders, which are copied as they are.
    #[serde(default)]
    pub copy: Vec<HomePath>,
    /// Folders of the host, each with the variable that puts it elsewhere.
    #[serde(default)]
    pub moved_by: BTreeMap<HomePath, String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub settings: Vec<Settings>,
    /// Whether each login that the user has is used, or only the first.
    #[serde(default)]
    pub every_login: bool,
    #[serde(default)]
    pub login: Vec<Login>,
}

/// One way for the agent to reach a model.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Login {
    /// The variable that holds the key or the token.
    pub key: Option<String>,
    pub url: String,
    /// Variables that name a gateway in place of `url`.
    #[serde(default)]
    pub url_variables: Vec<String>,
    /// More hosts, which get no secret.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The JSON file in which the agent keeps its login on the host.
    pub file: Option<HomePath>,
    /// A JSON pointer into `file`. Without one, the whole file goes inside.
    pub token: Option<String>,
    /// A JSON pointer to the token's end, in milliseconds since 1970.
    pub expires: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub settings: Vec<Settings>,
}

/// A file of the agent's own, in JSON, TOML or YAML.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Settings {
    pub file: HomePath,
    /// Whether the user's file is copied in, less its credentials.
    #[serde(default)]
    pub copy: bool,
    /// The only keys to copy.
    pub only: Option<Vec<String>>,
    /// Values for where the user has none.
    #[serde(default)]
    pub defaults: Map<String, Value>,
    #[serde(default)]
    pub set: Map<String, Value>,
}

/// `~/` and plain names: the same place on the host and inside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "PathBuf")]
pub(super) struct HomePath(pub PathBuf);

impl TryFrom<PathBuf> for HomePath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let is_below = path.starts_with("~") && path.iter().count() > 1;
        let is_plain = is_below && path.iter().all(|name| name != "..");
        is_plain
            .then_some(Self(path))
            .ok_or("a path must start with ~/ and stay in the home folder")
    }
}

/// The built-in agents and the user's, by name. A preset that cannot be read is an error in its place.
pub fn list() -> Vec<Result<AgentInfo>> {
    let caller = Caller::current();
    let describe = |name: String| {
        let preset = Preset::load(&name, &caller)?;
        let (keys, file) = (preset.keys(), Some(own_file(&name, &caller)).filter(|it| it.exists()));
        Ok(AgentInfo { name, description: preset.description, keys, file })
    };
    names(&caller).into_iter().map(describe).collect()
}

impl Preset {
    /// The user's file takes the place of a built-in one.
    pub fn load(agent: &str, caller: &Caller) -> Result<Self> {
        name::check("an agent's name", agent)?;
        let file = own_file(agent, caller);
        let text = match BUILT_IN.iter().find(|(name, _)| *name == agent) {
            _ if file.symlink_metadata().is_ok() => read_settings(&file)?,
            Some((_, text)) => (*text).to_owned(),
            None => {
                let hint = format!(
                    "choose from {}, or write {}",
                    names(caller).join(", "),
                    file.display()
                );
                let message = format!("there is no agent named {agent}");
                return Err(Error::new(ErrorCode::NotFound, message).with_hint(hint));
            }
        };
        let preset: Self = belljar_spec::parse_toml(&file, &text)?;
        preset.check().map(|()| preset).map_err(|error| error.context(file.display()))
    }

    /// The variables in which the user can give a key.
    pub fn keys(&self) -> Vec<String> {
        let from_variables = self.login.iter().filter(|login| login.file.is_none());
        from_variables.filter_map(|login| login.key.clone()).collect()
    }

    pub fn on_host(&self, HomePath(path): &HomePath, caller: &Caller) -> PathBuf {
        let moved = |(HomePath(folder), variable): (&HomePath, &String)| {
            let place = std::env::var_os(variable).filter(|value| !value.is_empty())?;
            Some(Path::new(&place).join(path.strip_prefix(folder).ok()?))
        };
        self.moved_by.iter().find_map(moved).unwrap_or_else(|| caller.expand(path))
    }

    fn check(&self) -> Result<()> {
        let is_whole = |login: &Login| match (&login.key, &login.file, &login.token) {
            (Some(_), file, token) => file.is_some() == token.is_some(),
            (None, _, token) => token.is_none(),
        };
        if self.command.is_empty() {
            Err(Error::invalid("command is empty"))
        } else if !self.login.iter().all(is_whole) {
            Err(Error::invalid("a login that takes a token from a file needs key, file and token"))
        } else {
            Ok(())
        }
    }
}

fn own_file(agent: &str, caller: &Caller) -> PathBuf {
    settings_folder(caller).join(format!("agents/{agent}.toml"))
}

fn names(caller: &Caller) -> Vec<String> {
    let files =
        std::fs::read_dir(settings_folder(caller).join("agents")).into_iter().flatten().flatten();
    let own =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    let mut names: Vec<_> = own.chain(BUILT_IN.map(|(name, _)| name.to_owned())).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names.dedup();
    names
}
