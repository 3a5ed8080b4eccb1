//! Allowed hosts, secrets and ports.
//!
//! Tests that need names run in network and mount namespaces of their own, where nothing exists
//! but the servers of `internet.py`.

mod allowing;
mod echoes;
mod hosts;
mod http2;
mod options;
mod ports;
mod proxies;
mod requests;
mod sealing;
mod secrets;
mod stores;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::thread::UnshareFlags;
use serde_json::Value;

use crate::support::{Background, Run, World, processes_with, skip};

struct Internet {
    folder: PathBuf,
    /// The file of the authority that signed its servers' certificate.
    ca: String,
}

/// Everything that `test` starts is in the namespaces.
fn on_internet(mut world: World, test: impl FnOnce(&mut World, &Internet) + Send) {
    if !rustix::process::geteuid().is_root() {
        return skip("a network of the test's own needs root");
    }
    let folder = world.mkdir(world.outside("internet"));
    let internet = Internet { ca: world.outside("internet/ca.pem"), folder };
    let enter = || {
        #[allow(deprecated, reason = "it is unsafe only with another flag")]
        rustix::thread::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS).unwrap();
        let mut set_up = Command::new("sh");
        Run::of(set_up.args(["-c", include_str!("internet.sh")]).current_dir(&internet.folder))
            .ok();
        world.join_engines();
        let mut servers = Command::new("sh");
        let start = "ulimit -n 4096; exec python3 -c \"$0\"";
        servers.args(["-c", start, include_str!("internet.py")]).current_dir(&internet.folder);
        let mut servers = Background::start(servers.stdin(Stdio::piped()));
        assert_eq!(servers.line(), "ready");
        test(&mut world, &internet);
    };
    std::thread::scope(|scope| drop(scope.spawn(enter)));
}

impl Internet {
    fn events(&self) -> String {
        std::fs::read_to_string(self.folder.join("events")).unwrap()
    }

    #[track_caller]
    fn assert_saw(&self, event: &str) {
        assert!(self.events().lines().any(|line| line == event), "{event}:\n{}", self.events());
    }

    #[track_caller]
    fn assert_never_saw(&self, text: &str) {
        assert!(!self.events().contains(text), "{text}:\n{}", self.events());
    }

    /// Installs with real clients from `api.test`, giving `credentials` in the URLs that take them.
    fn install_packages(&self, world: &World, credentials: &str) {
        let mut fill = Command::new("sh");
        Run::of(
            fill.args(["-c", include_str!("packages.sh")]).current_dir(self.folder.join("site")),
        )
        .ok();
        let site = format!("https://{credentials}api.test");
        let installed = world.sh(&format!(
            "set -e; cd /tmp
             git clone -q {site}/repo.git; git -C repo log --format=%s
             python3 -m pip install -q --disable-pip-version-check -i {site}/simple -t . tiny
             python3 -m tiny
             npm install --silent --no-audit --no-update-notifier --registry https://api.test/npm tiny
             node -e 'require(\"tiny\"); fetch(\"https://api.test\").then(r => r.text()).then(console.log)'"
        ));
        assert_eq!(installed.ok(), "cloned\nfrom pip\nfrom npm\nhello");
    }
}

/// The `denied_hosts` of shell text in `dev`, which must fail.
#[track_caller]
fn denied(world: &World, script: &str) -> Value {
    let run = world.exec(&["--json"], &script.replace("curl ", "curl -f "));
    assert_ne!(run.status, 0, "{run:#?}");
    run.json()["denied_hosts"].take()
}

fn keeper_of(world: &World) -> Option<i32> {
    processes_with(&format!("__keeper {}", world.state.display())).first().copied()
}
