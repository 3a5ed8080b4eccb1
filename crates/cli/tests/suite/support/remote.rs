//! How a world reaches each remote provider. All but `command` need `scripts/engines/run`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Run, World};

pub const FULL_IMAGE: &str = "example.com/full:test";

/// The folder of the engines' sockets and clients.
pub fn engines() -> PathBuf {
    std::env::var_os("BELLJAR_TEST_ENGINES").expect("run `scripts/test engines`").into()
}

impl World {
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
            _ => Vec::new(),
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
