//! A real registry on the loopback, which wants a password.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::json;

use super::{Run, World, eventually};

pub const LOGIN: &str = "tester:sesame";
/// [`LOGIN`], as Docker's configuration has it.
pub const ENCODED_LOGIN: &str = "dGVzdGVyOnNlc2FtZQ==";
const HTPASSWD: &str = "tester:$2y$04$REl/zP/rJyYUJd1mbJN8t.xf36E1Lxe33usQOqD.9kIVI2S/Zznv2";

pub struct Registry {
    /// `HOST:PORT`.
    pub address: String,
    server: Child,
}

impl Registry {
    pub fn start(world: &World) -> Self {
        let folder = world.mkdir(world.outside("registry"));
        let passwords = world.write(folder.join("htpasswd"), HTPASSWD);
        let config = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": folder } },
            "http": { "addr": "127.0.0.1:0" },
            "auth": { "htpasswd": { "realm": "test", "path": passwords } },
        });
        let config = world.write(folder.join("config.yml"), config.to_string());
        let log = folder.join("log");
        let mut command = world.host_command("docker-registry");
        command.arg("serve").arg(config).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let server = command.spawn().expect("scripts/checks/28-image-tools.sh installs it");
        let mut registry = Self { address: String::new(), server };
        eventually("the registry listens", || {
            let log = fs::read_to_string(&log).unwrap();
            let found = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"'));
            found.map(|(address, _)| registry.address = address.to_owned()).is_some()
        });
        registry
    }

    /// Pushes an OCI layout with skopeo's `options`, and returns the image's full name.
    pub fn push(&self, world: &World, layout: &Path, name: &str, options: &[&str]) -> String {
        let name = format!("{}/{name}", self.address);
        let mut skopeo = world.host_command("skopeo");
        skopeo.env("XDG_RUNTIME_DIR", &world.home).env("XDG_DATA_HOME", layout.join("cache"));
        skopeo.args(["--insecure-policy", "copy", "--all", "--dest-tls-verify=false"]);
        skopeo.args(["--dest-creds", LOGIN]).args(options);
        Run::of(skopeo.arg(format!("oci:{}", layout.display())).arg(format!("docker://{name}")))
            .ok();
        name
    }

    /// As `docker login` does.
    pub fn log_in(&self, world: &World) {
        let config = json!({ "auths": { &self.address: { "auth": ENCODED_LOGIN } } });
        world.write(world.home.join(".docker/config.json"), config.to_string());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
