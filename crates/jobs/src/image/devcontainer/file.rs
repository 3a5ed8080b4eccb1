//! Reads a `devcontainer.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::text::{printable, read_settings};
use belljar_wire::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

const USUAL_PLACES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
/// They ask for something that a sandbox would be expected to have, and does not get.
const LEFT_OUT: [&str; 9] = [
    "features",
    "initializeCommand",
    "postStartCommand",
    "postAttachCommand",
    "mounts",
    "runArgs",
    "capAdd",
    "privileged",
    "securityOpt",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    pub image: Option<String>,
    #[serde(default)]
    pub build: Build,
    /// Older files have these two in place of `build`.
    docker_file: Option<String>,
    context: Option<String>,
    #[serde(default)]
    pub container_env: BTreeMap<String, Option<String>>,
    #[serde(default)]
    pub remote_env: BTreeMap<String, Option<String>>,
    pub container_user: Option<String>,
    pub remote_user: Option<String>,
    on_create_command: Option<Commands>,
    update_content_command: Option<Commands>,
    post_create_command: Option<Commands>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
pub struct Build {
    pub dockerfile: Option<String>,
    pub context: Option<String>,
    #[serde(default)]
    pub args: BTreeMap<String, String>,
    pub target: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command must be text, a list of words, or an object of those")]
enum Commands {
    Shell(String),
    Words(Vec<String>),
    Named(BTreeMap<String, Commands>),
}

/// `named` is a file, or the folder of a project.
pub fn find(named: &Path) -> Result<PathBuf> {
    if !named.is_dir() {
        return Ok(named.to_owned());
    }
    let usual = USUAL_PLACES.iter().map(|place| named.join(place)).find(|path| path.exists());
    let folders = belljar_storage::list(&named.join(".devcontainer")).unwrap_or_default();
    let others = folders.iter().map(|it| it.as_path()).chain([named]);
    let mut others: Vec<_> = others.map(|it| it.join("devcontainer.json")).collect();
    others.retain(|path| path.exists());
    let (code, count) = match (usual, &others[..]) {
        (Some(usual), _) => return Ok(usual),
        (None, [only]) => return Ok(only.clone()),
        (None, []) => (ErrorCode::NotFound, "no"),
        (None, _) => (ErrorCode::InvalidArgument, "more than one"),
    };
    let message = format!("{} has {count} devcontainer.json", named.display());
    Err(Error::new(code, message).with_hint("name one, as --devcontainer=FILE"))
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let wrong =
            |cause: String| Error::invalid(format!("{}: {}", path.display(), printable(&cause)));
        let parsed = jsonc_parser::parse_to_serde_value(&read_settings(path)?, &Default::default());
        let value: Value = parsed.map_err(|cause| wrong(cause.to_string()))?;
        if !value.is_object() {
            return Err(wrong("it is not a JSON object".to_owned()));
        }
        let mut file = Self::deserialize(value).map_err(|cause| wrong(cause.to_string()))?;
        if file.others.contains_key("dockerComposeFile") {
            let error = wrong("dockerComposeFile is not supported".to_owned());
            return Err(error.with_code(ErrorCode::FeatureNotSupported));
        }
        file.build.dockerfile = file.build.dockerfile.or(file.docker_file.take());
        file.build.context = file.build.context.or(file.context.take());
        Ok(file)
    }

    /// In the order in which they run, each with its key.
    pub fn commands(&self) -> Vec<(&'static str, Vec<String>)> {
        let all = [
            ("onCreateCommand", &self.on_create_command),
            ("updateContentCommand", &self.update_content_command),
            ("postCreateCommand", &self.post_create_command),
        ];
        let each = |(key, commands): (&'static str, &Option<Commands>)| {
            commands.iter().flat_map(Commands::words).map(|words| (key, words)).collect::<Vec<_>>()
        };
        all.into_iter().flat_map(each).filter(|(_, words)| !words.is_empty()).collect()
    }

    /// The keys that it sets in vain.
    pub fn left_out(&self) -> Vec<&'static str> {
        let is_set = |value: &Value| !matches!(&*value.to_string(), "{}" | "[]" | "false" | "null");
        LEFT_OUT.into_iter().filter(|key| self.others.get(*key).is_some_and(is_set)).collect()
    }
}

impl Commands {
    fn words(&self) -> Vec<Vec<String>> {
        match self {
            Self::Shell(text) => vec![vec!["/bin/sh".to_owned(), "-c".to_owned(), text.clone()]],
            Self::Words(words) => vec![words.clone()],
            Self::Named(commands) => commands.values().flat_map(Self::words).collect(),
        }
    }
}
