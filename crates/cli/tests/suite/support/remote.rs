//! How a world reaches each remote provider. All but `command` need `scripts/engines/run`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Run, World};

const ENGINES: &str = "BELLJAR_TEST_ENGINES";
pub const FULL_IMAGE: &str = "example.com/full:test";

/// The folder of the engines' sockets and clients.
pub fn engines() -> PathBuf {
    std::env::var_os(ENGINES).expect("run `scripts/test engines`").into()
}

impl World {
    pub fn on_engine(provider: &'static str) -> Option<Self> {
        if std::env::var_os(ENGINES).is_none() {
            super::skip("it needs the engines: run `scripts/test engines`");
            return None;
        }
        Some(Self::on(provider))
    }

    pub fn is_remote(&self) -> bool {
        ["command", "docker", "ssh", "kubernetes"].contains(&self.provider)
    }

    /// Lets a thread that has left for a network namespace of its own reach the engines.
    pub fn join_engines(&self) {
        if ["ssh", "kubernetes"].contains(&self.provider) {
            Run::of(&mut Command::new(engines().join("join"))).ok();
        }
    }

    /// Writes a file in the workspace of `dev`, whether that is mounted or uploaded.
    #[track_caller]
    pub fn put(&self, path: &str, contents: impl AsRef<[u8]>) {
        let mut write = self.command(&["exec", "dev", "--", "sh", "-c", "cat >\"$0\"", path]);
        Run::with_input(&mut write, contents.as_ref()).ok();
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Vec<u8> {
        let read = self.belljar(&["exec", "dev", "--", "cat", path]);
        read.ok();
        read.bytes.0
    }

    /// Shell text that reaches a far end with a state folder of this world's own.
    pub fn via(&self) -> String {
        format!("BELLJAR_HOME={} exec {} guest", self.outside("far"), self.binary.display())
    }

    /// What `--provider` needs beside it, less the options that `given` has.
    pub fn provider_options(&self, given: &[&str]) -> Vec<String> {
        let in_engines = |name| engines().join(name).display().to_string();
        let options = match self.provider {
            "command" => vec![("--via", self.via())],
            // The name means something only beside the engines.
            "ssh" if engines().exists() => vec![("--host", "far".to_owned())],
            "docker" => vec![
                ("--host", format!("unix://{}", in_engines("docker.sock"))),
                ("--image", FULL_IMAGE.to_owned()),
            ],
            "kubernetes" => vec![
                ("--kubeconfig", in_engines("belljar.json")),
                ("--image", FULL_IMAGE.to_owned()),
                ("--guest-image", "example.com/guest:test".to_owned()),
                ("--pod-template", in_engines("pod.yaml")),
                ("--trust-network-policy", "true".to_owned()),
            ],
            _ => self.image.iter().map(|&image| ("--image", image.to_owned())).collect(),
        };
        let is_given = |name: &str| given.iter().any(|word| word.split('=').next() == Some(name));
        let missing = options.into_iter().filter(|(name, _)| !is_given(name));
        missing.map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// What the far end calls the sandbox `dev`.
    pub fn remote_id(&self) -> String {
        let address = self.read(self.state.join("sandboxes/dev/data/remote.json"));
        serde_json::from_str::<serde_json::Value>(&address).unwrap()["id"].as_str().unwrap().into()
    }

    pub fn docker(&self, arguments: &[&str]) -> Run {
        let host = format!("unix://{}", engines().join("docker.sock").display());
        Run::of(self.client("docker").args(["--host", &host]).args(arguments))
    }

    /// As the cluster's administrator.
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        let mut kubectl = self.client("kubectl");
        Run::of(kubectl.arg("--kubeconfig").arg(engines().join("admin.json")).args(arguments))
    }

    fn client(&self, name: impl AsRef<Path>) -> Command {
        self.host_command(engines().join(name))
    }
}
