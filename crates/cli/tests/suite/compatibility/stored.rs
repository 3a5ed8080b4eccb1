//! State folders that releases made. Records hold absolute paths and addresses, so each command runs
//! in namespaces where the test's folder is `/mnt` and every port is free.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{committed, is_updating};
use crate::support::{Run, User, World};

/// Runs a program there, with a stand-in for root's rights over the test's own files.
const ENTER: &str = r#"#!/bin/sh
top=${0%/*}
HOME=/mnt/home BELLJAR_HOME=/mnt/state exec unshare --map-root-user --mount --net \
  sh -c 'ip link set lo up && mount --bind "$0" /mnt && cd /mnt/work && exec "$@"' "$top" "$@"
"#;
const TAR: &str = "tar --xattrs --xattrs-include=user.* --numeric-owner -C /mnt";

struct Stored {
    world: World,
    enter: PathBuf,
}

impl Stored {
    fn new() -> Self {
        let mut world = World::of(User::Ordinary).unwrap();
        let binary = world.binary.display().to_string();
        world.variables.push(("BELLJAR".into(), binary));
        let program = |name, text| {
            // Written by a child, because another thread's fork could hold a file of ours open.
            let path = world.outside(name);
            let mut write = world.host_command("sh");
            Run::with_input(write.args(["-c", "cat >\"$0\"", &path]), text).ok();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            PathBuf::from(path)
        };
        let enter = program("enter", ENTER.as_bytes());
        world.binary = program("entered", b"#!/bin/sh\nexec \"${0%ed}\" \"$BELLJAR\" \"$@\"\n");
        Self { world, enter }
    }

    fn unpacked(archive: &[u8]) -> Self {
        let stored = Self::new();
        stored.shell(&format!("{TAR} -xzp"), archive).ok();
        stored
    }

    /// An archive of what this version stores.
    fn make_archive(&self) -> Vec<u8> {
        self.shell(include_str!("fill.sh"), b"").ok();
        let left_out = "--exclude=*.sock --exclude=*.log --exclude=*.sample";
        let packed = self.shell(&format!("{TAR} {left_out} -cz state work origin"), b"");
        assert_eq!(packed.status, 0, "{}", packed.stderr);
        packed.bytes.0
    }

    fn shell(&self, script: &str, input: &[u8]) -> Run {
        Run::with_input(self.world.host_command(&self.enter).args(["sh", "-c", script]), input)
    }

    fn run(&self, words: &str) -> Run {
        self.world.belljar(&words.split(' ').collect::<Vec<_>>())
    }

    fn json(&self, words: &str) -> Value {
        self.run(&format!("{words} --json")).json()
    }

    fn sh(&self, name: &str, script: &str) -> String {
        self.world.belljar(&["exec", name, "--", "sh", "-c", script]).ok()
    }

    fn check_everything(&self) {
        assert_eq!(self.json("ls").as_array().unwrap().len(), 6);
        self.check_sandbox();
        self.check_checkpoints();
        self.check_held_changes();
        self.check_session();
        self.check_deploys();
    }

    fn check_sandbox(&self) {
        let logs = self.json("logs plain p2");
        let kept = (&logs["stdout"], &logs["stderr"], &logs["exit_code"]);
        assert_eq!(kept, (&json!("out\n"), &json!("err\n"), &json!(3)));
        assert_eq!(self.json("ls --label team=red")[0]["name"], "plain");
        assert_eq!(self.json("port plain")[0]["port"], 8000);
        let script =
            "echo $COLOUR $(cat link ~/note /tmp/note); getent ahostsv4 example.com >/dev/null";
        assert_eq!(self.sh("plain", script), "blue later home tmp");
    }

    fn check_checkpoints(&self) {
        assert_eq!(self.sh("fork", "echo * $(cat file own ~/note)"), "file own kept forked home");
        self.run("checkpoint restore plain early").ok();
        assert_eq!(self.sh("plain", "cat link"), "kept");
    }

    fn check_held_changes(&self) {
        let rows = self.json("diff held");
        let describe = |row: &Value| format!("{} {}", row["change"], row["path"]).replace('"', "");
        let rows: Vec<_> = rows.as_array().unwrap().iter().map(describe).collect();
        assert_eq!(
            rows,
            ["added added", "deleted deleted", "modified edited", "deleted folder/old"]
        );
        // Unpacking gave the host's files new change times, which count as conflicts.
        self.run("apply held --force").ok();
        let host = self.world.host("echo $(find . | sort) $(cat added edited)").ok();
        assert_eq!(host, ". ./added ./edited ./folder new after");
    }

    fn check_session(&self) {
        assert_eq!(self.sh("task", "echo $(cat work loose ~/setup)"), "committed dirty ready");
        let status = self.json("session status task");
        let kept = (&status["ahead"], &status["dirty"], &status["setup"]);
        assert_eq!(kept, (&json!(1), &json!(["loose"]), &json!("done")));
        self.run("session push task").ok();
        assert_eq!(self.world.host("git -C ../origin show belljar/task:work").ok(), "committed");
    }

    fn check_deploys(&self) {
        let page = |status: Value| self.sh("site", &format!("cat {}/index.html", status["folder"]));
        assert_eq!(self.json("app status site")["previous_release"], "r1");
        let url = self.json("app status site")["url"].take();
        let fetch = format!("\"$BELLJAR\" start site >/dev/null && curl -sS {url}");
        assert_eq!(self.shell(&fetch, b"").ok(), "second");
        assert_eq!(page(self.json("app rollback site")), "first");

        assert_eq!(self.run("worker logs jobs one").ok(), "input\nsecond");
        self.run("worker relaunch jobs one --id two").ok();
        self.run("worker wait jobs two").ok();
        assert_eq!(self.run("worker logs jobs two").ok(), "input\nsecond");
    }
}

fn own_archive() -> PathBuf {
    committed(&format!("states/{}.tar.gz", env!("CARGO_PKG_VERSION")))
}

fn archives() -> Vec<PathBuf> {
    fs::read_dir(committed("states")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn this_version_stores_what_the_checks_expect_and_has_an_archive() {
    let made = Stored::new().make_archive();
    Stored::unpacked(&made).check_everything();
    // An archive that exists is a record of a release, and is never made again.
    if is_updating() && !own_archive().exists() {
        fs::write(own_archive(), made).unwrap();
    }
    assert!(archives().contains(&own_archive()), "make it with BELLJAR_UPDATE_SNAPSHOTS=1");
}

#[test]
fn the_state_of_every_release_opens_whole() {
    assert!(!archives().is_empty());
    for archive in archives() {
        Stored::unpacked(&fs::read(archive).unwrap()).check_everything();
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_alone() {
    let stored = Stored::unpacked(&fs::read(own_archive()).unwrap());
    let readers = [
        ("sandboxes/plain/sandbox.json", "exec plain true"),
        ("sandboxes/plain/ports.json", "port plain"),
        ("sandboxes/plain/data/processes/p2.json", "logs plain p2"),
        ("checkpoints/early.json", "create other --from early"),
        ("sandboxes/task/session.json", "session status task"),
        ("sandboxes/site/deploy/app.json", "app status site"),
        ("sandboxes/jobs/deploy/workers/one.json", "worker status jobs one"),
    ];
    for (name, command) in readers {
        let file = stored.world.state.join(name);
        let original = fs::read(&file).unwrap();
        let mut record: Value = serde_json::from_slice(&original).unwrap();
        record["version"] = 999.into();
        fs::write(&file, record.to_string()).unwrap();

        let error = stored.run(&format!("--json {command}")).error("CONFLICT");
        let message = error["message"].as_str().unwrap();
        let base = name.rsplit('/').next().unwrap();
        assert!(message.contains(base) && message.contains("newer"), "{name}: {message}");
        assert_eq!(fs::read_to_string(&file).unwrap(), record.to_string());
        fs::write(&file, original).unwrap();
    }
}
