//! Files in versions that can be told apart, and programs that show which they run.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Run, World};

/// Serves its folder's `version` file, and starts at once.
pub const SERVER: &str = r#"use IO::Socket::INET; $SIG{PIPE} = "IGNORE"; open F, "version"; $version = <F>;
    $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ENV{PORT}", Listen => 9) or die;
    while ($client = $server->accept) {
        while (<$client>) { last if /^\r$/ }
        print $client "HTTP/1.0 200 OK\r\n\r\n$version"; close $client
    }"#;
/// Enough that a release is made of the files of an older one.
const LARGE: usize = 1 << 20;
const SMALL_FILES: usize = 12;

fn sizes() -> impl Iterator<Item = (String, usize)> {
    let small = (0..SMALL_FILES).map(|n| (format!("folder{}/file{n}", n % 3), 1000 * (n + 1)));
    small.chain([("version".to_owned(), 1), ("large".to_owned(), LARGE)])
}

pub trait Fixtures {
    /// A command line that has no quotes.
    fn call(&self, line: &str) -> Run;
    /// Makes the folders `v1` and `v2` beside the workspace, whose files are full of their digit.
    fn write_versions(&self);
    /// The digits that a copy of those folders holds. Each file must be whole.
    fn versions_in(&self, folder: &str) -> String;
    /// As `versions_in`, of the folder `tree` in a sandbox.
    fn versions_inside(&self, name: &str) -> String;
    /// Makes the repository `origin` beside the workspace, of `v1`.
    fn write_repository(&self);
    fn deploy_app(&self, name: &str, folder: &str) -> Run;
    /// What the app in the sandbox answers.
    fn served(&self, name: &str) -> String;
    /// The names that a listing gives.
    fn listed(&self, line: &str) -> Vec<String>;
}

impl Fixtures for World {
    fn call(&self, line: &str) -> Run {
        self.belljar(&line.split(' ').collect::<Vec<_>>())
    }

    fn write_versions(&self) {
        for digit in ["1", "2"] {
            for (path, size) in sizes() {
                self.write(self.root.join(format!("v{digit}/{path}")), digit.repeat(size));
            }
        }
    }

    #[track_caller]
    fn versions_in(&self, folder: &str) -> String {
        let mut digits = BTreeSet::new();
        for (path, size) in sizes() {
            let bytes = fs::read(self.workspace.join(folder).join(&path)).unwrap_or_default();
            let digit = [b'1', b'2'].into_iter().find(|digit| bytes == vec![*digit; size]);
            assert!(digit.is_some(), "{folder}/{path} is torn: {} of {size} bytes", bytes.len());
            digits.extend(digit.map(char::from));
        }
        digits.into_iter().collect()
    }

    #[track_caller]
    fn versions_inside(&self, name: &str) -> String {
        self.call(&format!("cp {name}:tree ../seen")).ok();
        let versions = self.versions_in("../seen");
        fs::remove_dir_all(self.root.join("seen")).unwrap();
        versions
    }

    fn write_repository(&self) {
        self.host(
            "git init -q -b trunk ../origin; cd ../origin; cp -r ../v1 tree; echo built >.gitignore
             git add -A; git -c user.name=Other -c user.email=other@example.com commit -qm first",
        )
        .ok();
    }

    fn deploy_app(&self, name: &str, folder: &str) -> Run {
        let install = "--install=echo yes >built";
        self.belljar(&["app", "deploy", name, folder, install, "--", "perl", "-e", SERVER])
    }

    #[track_caller]
    fn served(&self, name: &str) -> String {
        let status = self.call(&format!("app status {name} --json"));
        status.ok();
        self.host(&format!("curl -sS {}", status.json()["url"])).ok()
    }

    #[track_caller]
    fn listed(&self, line: &str) -> Vec<String> {
        let run = self.call(&format!("{line} --json"));
        assert_eq!((run.status, &*run.stderr), (0, ""), "{run:#?}");
        let name = |row: &Value| row.get("name").unwrap_or(&row["id"]).as_str().unwrap().to_owned();
        run.json().as_array().unwrap().iter().map(name).collect()
    }
}

/// The files in the state folder, but for the locks that all its users share.
pub fn stored_files(world: &World) -> String {
    world.host("cd $BELLJAR_HOME; find . -mindepth 2 ! -path ./checkpoints/internal ! -path './events/*'").ok()
}
