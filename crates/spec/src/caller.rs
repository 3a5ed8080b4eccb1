//! The little that a sandbox inherits from whoever made it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_git::config::Identity;
use belljar_wire::Seed;
use serde::{Deserialize, Serialize};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const INHERITED: [&str; 9] =
    ["PATH", "TERM", "COLORTERM", "LANG", "LANGUAGE", "TZ", "SHELL", "EDITOR", "VISUAL"];
/// Where the toolchains on `PATH` keep their versions, and which version is chosen.
const FOR_TOOLCHAINS: [&str; 16] = [
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "VOLTA_HOME",
    "PYENV_ROOT",
    "JAVA_HOME",
    "GOROOT",
    "NVM_BIN",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "UV_PYTHON_INSTALL_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
];
/// Where package managers put the programs that they install for one user.
pub const USER_BINS: [&str; 2] = [".local/bin", ".cargo/bin"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub user: String,
    /// Its real path.
    pub home: PathBuf,
    pub variables: BTreeMap<String, String>,
    pub git: Identity,
    /// Its home and its current folder as it knows them, where that is through a link.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spellings: Vec<PathBuf>,
    /// The `bin` folders of environments that it has activated since, the latest last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub activated: Vec<PathBuf>,
}

impl Caller {
    pub fn current() -> Self {
        let account = account("/etc/passwd", rustix::process::geteuid().as_raw());
        let user = account.first().cloned().unwrap_or_else(|| "user".to_owned());
        let homes = env::var_os("HOME").map(PathBuf::from).into_iter();
        let home = homes
            .chain(account.get(5).map(PathBuf::from))
            .filter(|home| home.is_absolute())
            .map(|home| home.canonicalize().unwrap_or(home))
            .find(|home| home.parent().is_some())
            .unwrap_or_else(|| Path::new("/home").join(&user));

        let is_inherited = |name: &str| {
            INHERITED.contains(&name) || FOR_TOOLCHAINS.contains(&name) || name.starts_with("LC_")
        };
        let mut variables: BTreeMap<_, _> = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| is_inherited(name))
            .collect();
        variables.entry("PATH".to_owned()).or_insert_with(|| DEFAULT_PATH.to_owned());
        let known = ["HOME", "PWD"].into_iter().filter_map(env::var_os);
        let spellings = known.filter_map(|folder| spelling(folder.as_ref())).collect();
        let git = belljar_git::config::identity(&home);
        Self { user, git, home, variables, spellings, activated: Vec::new() }
    }

    /// Replaces a leading `~`.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    pub fn search_path(&self) -> Vec<PathBuf> {
        self.variables.get("PATH").map(env::split_paths).into_iter().flatten().collect()
    }

    /// The caller's `PATH`, then the folders into which a sandbox with this home installs programs.
    pub fn search_path_with(&self, home: &Path) -> PathBuf {
        let mut folders = self.search_path();
        let more: Vec<_> = USER_BINS.iter().map(|bin| home.join(bin)).collect();
        folders.retain(|folder| !folder.as_os_str().is_empty());
        let missing: Vec<_> = more.into_iter().filter(|bin| !folders.contains(bin)).collect();
        let joined = env::join_paths(folders.iter().chain(&missing));
        joined.or_else(|_| env::join_paths(&folders)).unwrap_or_default().into()
    }

    pub fn seeds(&self) -> Vec<Seed> {
        vec![
            Seed::File { path: ".config/git/config".into(), text: self.git.as_config() },
            // Node's own folder is read-only, so `npm install --global` needs another, and npm
            // cannot be upgraded there.
            Seed::File {
                path: ".npmrc".into(),
                text: "prefix=${HOME}/.local\nupdate-notifier=false\n".to_owned(),
            },
        ]
    }
}

/// The absolute form of a path, if it passes through a link.
pub(crate) fn spelling(path: &Path) -> Option<PathBuf> {
    let typed = std::path::absolute(path).ok().filter(|typed| typed.to_str().is_some())?;
    (typed.canonicalize().ok()? != normalize(&typed)).then_some(typed)
}

/// The fields of the line for `id` in a passwd or group file.
pub fn account(file: &str, id: u32) -> Vec<String> {
    let (text, id) = (std::fs::read_to_string(file).unwrap_or_default(), id.to_string());
    let line = text.lines().find(|line| line.split(':').nth(2) == Some(&id));
    line.map(|line| line.split(':').map(str::to_owned).collect()).unwrap_or_default()
}
