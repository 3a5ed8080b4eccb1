use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use belljar::Belljar;
use tempfile::TempDir;

use super::{Background, Run};

const NOBODY: u32 = 65534;
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Root,
    Ordinary,
}

/// A home, a workspace and a state folder of the test's own. Dropping it removes its sandboxes.
pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub state: PathBuf,
    pub binary: PathBuf,
    pub provider: &'static str,
    pub image: Option<&'static str>,
    /// Set for every command.
    pub variables: Vec<(String, String)>,
    /// The id to switch to, when root runs a test as an ordinary user.
    switch_to: Option<u32>,
    _folder: TempDir,
}

impl World {
    /// As whoever runs the tests, on `native`.
    pub fn new() -> Self {
        Self::on("native")
    }

    pub fn on(provider: &'static str) -> Self {
        Self::build(provider, None)
    }

    pub fn of(user: User) -> Option<Self> {
        match (user, rustix::process::geteuid().is_root()) {
            (User::Ordinary, true) => Some(Self::build("native", Some(NOBODY))),
            (User::Root, false) => {
                super::skip("it needs root");
                None
            }
            _ => Some(Self::new()),
        }
    }

    fn build(provider: &'static str, switch_to: Option<u32>) -> Self {
        let folder = tempfile::Builder::new().prefix("belljar-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let built = std::env::var_os("BELLJAR_TEST_BINARY");
        let mut binary = PathBuf::from(built.unwrap_or(env!("CARGO_BIN_EXE_belljar").into()));
        let is_reachable = |path: &Path| path.metadata().unwrap().permissions().mode() & 1 != 0;
        if switch_to.is_some() && !binary.ancestors().all(is_reachable) {
            let copy = root.join("belljar");
            // A copy made by this process could be open in another thread's child when it is run.
            if fs::hard_link(&binary, &copy).is_err() {
                Run::of(Command::new("cp").args([&binary, &copy])).ok();
            }
            binary = copy;
        }
        let [home, workspace, state] = ["home", "work", "state"].map(|name| root.join(name));
        let variables = Vec::new();
        let world = Self {
            root,
            home,
            workspace,
            state,
            binary,
            provider,
            image: None,
            variables,
            switch_to,
            _folder: folder,
        };
        world.own(&world.root);
        world.mkdir(&world.home);
        world.mkdir(&world.workspace);
        world
    }

    /// A host program, run as this world's user in its workspace.
    pub fn host_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.workspace).stdin(Stdio::null());
        command.env("PATH", SYSTEM_PATH).env("HOME", &self.home).env("BELLJAR_HOME", &self.state);
        for name in ["BELLJAR_CGROUP", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command.envs(self.variables.iter().cloned());
        if let Some(id) = self.switch_to {
            command.uid(id).gid(id);
        }
        command
    }

    /// Shell text, on the host.
    pub fn host(&self, script: &str) -> Run {
        Run::of(self.host_command("sh").args(["-ec", script]))
    }

    pub fn git_version(&self) -> (u32, u32) {
        let said = self.host("git version").ok();
        let mut numbers = said.split([' ', '.']).filter_map(|word| word.parse().ok());
        (numbers.next().unwrap(), numbers.next().unwrap())
    }

    /// Wherever this world's provider is named, the options that it needs are added.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.host_command(&self.binary);
        let named = arguments.windows(2).position(|pair| pair == ["--provider", self.provider]);
        let (before, after) = arguments.split_at(named.unwrap_or(0));
        let options = named.map(|_| self.provider_options(arguments));
        command.args(before).args(options.unwrap_or_default()).args(after);
        command
    }

    pub fn belljar(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn background(&self, arguments: &[&str]) -> Background {
        Background::start(&mut self.command(arguments))
    }

    /// Creates the sandbox `dev` on this world's provider.
    #[track_caller]
    pub fn create(&self, options: &[&str]) {
        self.belljar(&[&["create", "dev", "--provider", self.provider], options].concat()).ok();
    }

    /// Shell text, in the sandbox `dev`.
    pub fn sh(&self, script: &str) -> Run {
        self.exec(&[], script)
    }

    pub fn exec(&self, options: &[&str], script: &str) -> Run {
        self.belljar(&[&["exec", "dev"], options, &["--", "sh", "-c", script]].concat())
    }

    /// Starts shell text in the background of `dev`, and returns its id.
    #[track_caller]
    pub fn spawn(&self, options: &[&str], script: &str) -> String {
        self.belljar(&[&["spawn", "dev"], options, &["--", "sh", "-c", script]].concat()).ok()
    }

    /// Shell text, in a sandbox of its own.
    pub fn run(&self, options: &[&str], script: &str) -> Run {
        let start = ["run", "--provider", self.provider];
        self.belljar(&[&start[..], options, &["--", "sh", "-c", script]].concat())
    }

    /// The library, on this world's state. It runs as whoever runs the tests, with their home.
    pub fn library(&self) -> Belljar {
        Belljar::at(&self.state).unwrap().with_binary(&self.binary)
    }

    /// Writes a host file and its folders. A relative path is in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        self.mkdir(path.parent().unwrap());
        fs::write(&path, contents).unwrap();
        self.own(&path);
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.workspace.join(path);
        if !path.exists() {
            self.mkdir(path.parent().unwrap());
            fs::create_dir(&path).unwrap();
            self.own(&path);
        }
        path
    }

    /// A path beside the workspace, as text for an argument.
    pub fn outside(&self, name: &str) -> String {
        self.root.join(name).to_str().unwrap().to_owned()
    }

    /// A `sleep` of some minutes whose command line no other test has.
    pub fn unique_sleep(&self) -> String {
        let name = self.root.file_name().unwrap().as_encoded_bytes();
        let digits: String =
            name[name.len() - 6..].iter().map(|byte| format!("{byte:03}")).collect();
        format!("sleep 300.{digits}")
    }

    fn own(&self, path: &Path) {
        lchown(path, self.switch_to, self.switch_to).unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let tenants = entries(self.state.join("belljar-tenants")).map(|entry| entry.path());
        for state in tenants.chain([self.state.clone()]) {
            for entry in entries(state.join("sandboxes")) {
                let mut remove =
                    self.command(&["rm", "--force", entry.file_name().to_str().unwrap()]);
                Run::of(remove.env("BELLJAR_HOME", &state).current_dir("/"));
            }
        }
    }
}
