//! What the clients do. None of it asks for anything to be thrown away that the ledger holds.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use super::ledger::{Ledger, Owed, names};
use super::{append, call_tool};
use crate::session::origin::Origin;
use crate::support::{World, eventually};

/// Each overlay's name, state folder and workspace.
pub const OVERLAYS: [(&str, usize, &str); 4] =
    [("a", 0, "."), ("b", 0, "."), ("apart", 1, "."), ("inner", 0, "sub")];
/// Works in the host folder itself.
const DIRECT: &str = "direct";
const SESSION: &str = "session";
const SHARED_FILES: u64 = 4;
/// What a client must expect when others act at the same time. The last is that of a session
/// that is removed during its first checkout.
const REFUSALS: [&str; 5] =
    ["CONFLICT", "NOT_FOUND", "ALREADY_EXISTS", "SANDBOX_STOPPED", "CLONE_FAILED"];

/// One host folder, and two state folders.
pub struct Arena {
    pub worlds: [World; 2],
    pub ledger: Ledger,
    origin: String,
    /// What an editor on the host has saved as `sub/notes`.
    notes: Mutex<String>,
}

/// One operation's chances.
pub struct Draw<'a> {
    arena: &'a Arena,
    /// What it writes, and a name that nothing else has.
    line: String,
    random: u64,
    world: &'a World,
    overlay: &'static str,
    workspace: &'static str,
}

/// Says whether it was acknowledged.
type Act = fn(&Draw) -> bool;

/// Each with its name and how often it is drawn.
pub const OPERATIONS: &[(&str, u64, Act)] = &[
    ("host append", 4, |it| {
        let path = it.world.workspace.join(format!("sub/f{}", it.random % SHARED_FILES));
        let mut file = File::options().append(true).create(true).open(path).unwrap();
        file.write_all(format!("{}\n", it.line).as_bytes()).unwrap();
        it.record(true, Owed::OnHost)
    }),
    ("host save", 2, |it| {
        let mut notes = it.arena.notes.lock().unwrap();
        eventually("the last save is there", || it.world.read("sub/notes").starts_with(&*notes));
        *notes += &format!("{}\n", it.line);
        let saved = it.world.write(it.world.outside(&it.line), &*notes);
        fs::rename(saved, it.world.workspace.join("sub/notes")).unwrap();
        it.record(true, Owed::OnHost)
    }),
    ("direct write", 3, |it| {
        let path = format!("sub/f{}", it.random % SHARED_FILES);
        it.record(it.write(&it.arena.worlds[0], DIRECT, &path), Owed::OnHost)
    }),
    ("shared write", 12, |it| {
        it.record(it.write(it.world, it.overlay, &it.shared_file()), Owed::Anywhere)
    }),
    ("new file", 6, |it| {
        let path = it.in_sub(&format!("new{}/{}", it.random % 3, it.random % 7));
        it.record(it.write(it.world, it.overlay, &path), Owed::Anywhere)
    }),
    ("patch", 3, |it| {
        let add = |n| format!("*** Add File: {0}-{n}\n+{0}-{n}\n", it.line);
        let patch = format!("*** Begin Patch\n{}{}*** End Patch", add(1), add(2));
        let done = call_tool(it.world, it.overlay, "apply_patch", json!({ "patch": patch }));
        for n in [1, 2].into_iter().filter(|_| done.is_ok()) {
            it.arena.ledger.acknowledge(&format!("{}-{n}", it.line), Owed::Anywhere);
        }
        done.is_ok()
    }),
    ("move", 2, |it| {
        let file = it.shared_file();
        it.sh(it.world, it.overlay, &format!("mv {file} {file}.moved/{}", it.line))
    }),
    // The editor's next save drops this line by right, so it is not recorded.
    ("scribble", 1, |it| it.sh(it.world, it.overlay, &format!("echo x >>{}", it.in_sub("notes")))),
    ("apply", 12, |it| it.manage(it.world, &["apply", it.overlay])),
    // With where it is moved to, or its lines could leave the host by right.
    ("apply a path", 4, |it| {
        let file = it.shared_file();
        it.manage(it.world, &["apply", it.overlay, &file, &format!("{file}.moved")])
    }),
    ("host commit", 2, |it| it.world.host("git add -A; git commit -qm mine").status == 0),
    ("commit", 4, |it| it.sh(it.world, it.overlay, "git add -A && git commit -qm agent")),
    ("fetch", 2, |it| it.manage(it.world, &["fetch", it.overlay])),
    ("apply --all", 5, |it| it.manage(it.world, &["apply", it.overlay, "--all"])),
    ("sync", 5, |it| it.manage(it.world, &["sync", it.overlay])),
    ("undo", 3, |it| it.manage(it.world, &["undo", it.overlay])),
    ("redo", 1, |it| it.manage(it.world, &["undo", it.overlay, "--redo"])),
    ("discard", 2, |it| it.manage(it.world, &["discard", it.overlay, &it.in_sub("notes")])),
    ("diff", 2, |it| it.manage(it.world, &["diff", it.overlay, "--stat"])),
    ("stop", 2, |it| it.manage(it.world, &["stop", it.overlay])),
    ("cancelled start", 1, |it| {
        let _cancelled = it.world.background(&["exec", it.overlay, "--", "true"]);
        std::thread::sleep(Duration::from_millis(it.random % 40));
        true
    }),
    ("checkpoint", 2, |it| {
        let name = format!("{}-{}", it.overlay, it.random % 2);
        it.manage(it.world, &["checkpoint", "create", it.overlay, &name])
    }),
    // What such a checkpoint holds is also in its sandbox, or wherever that has put it since.
    ("checkpoint rm", 1, |it| {
        it.manage(it.world, &["checkpoint", "rm", &format!("{}-{}", it.overlay, it.random % 2)])
    }),
    ("restore", 5, |it| {
        let name = match it.random % 4 {
            0 => it.some_checkpoint(),
            _ => format!("{}-empty", it.overlay),
        };
        it.manage(it.world, &["checkpoint", "restore", it.overlay, &name])
    }),
    ("rm and fork", 3, |it| {
        it.manage(it.world, &["rm", it.overlay])
            && (it.manage(it.world, &["create", it.overlay, "--from", &it.some_checkpoint()])
                || it.create())
    }),
    ("prune", 1, |it| it.manage(it.world, &["prune"])),
    ("session write", 6, |it| {
        // Several, so that some fall between a look for unsaved work and the removal.
        let write = |n| {
            let line = format!("{}-{n}", it.line);
            let is_done = it.sh(&it.arena.worlds[0], SESSION, &format!("echo {line} >{line}"));
            is_done.then(|| it.arena.ledger.acknowledge(&line, Owed::Anywhere))
        };
        (0..3).map_while(write).count() > 0
    }),
    ("session retire", 1, |it| it.end_session(&["session", "retire", SESSION, "--delete"])),
    ("session rm", 1, |it| {
        it.manage(&it.arena.worlds[0], &["session", "retire", SESSION])
            && it.end_session(&["rm", SESSION])
    }),
];

impl Arena {
    pub fn new() -> Self {
        let mut worlds = [World::new(), World::new()];
        let origin = Origin::new(&worlds[1]).url;
        worlds[1].workspace = worlds[0].workspace.clone();
        for n in 0..SHARED_FILES {
            worlds[0].write(format!("sub/f{n}"), "head\n");
            worlds[0].mkdir(format!("sub/f{n}.moved"));
        }
        worlds[0].write("sub/notes", "");
        let identity = "git config user.name T; git config user.email t@example.com";
        worlds[0].host(&format!("git init -q; {identity}; git add .; git commit -qm first")).ok();
        worlds[0].belljar(&["create", DIRECT]).ok();
        let arena = Self { worlds, origin, ledger: Ledger::default(), notes: Mutex::default() };
        for index in 0..OVERLAYS.len() {
            let it = arena.draw(String::new(), index as u64);
            assert!(it.create());
            let empty = format!("{}-empty", it.overlay);
            it.world.belljar(&["checkpoint", "create", it.overlay, &empty]).ok();
        }
        assert!(arena.draw(String::new(), 0).start_session());
        arena
    }

    pub fn draw(&self, line: String, random: u64) -> Draw<'_> {
        let count = OVERLAYS.len() as u64;
        let (overlay, state, workspace) = OVERLAYS[(random % count) as usize];
        let world = &self.worlds[state];
        Draw { arena: self, line, random: random / count, world, overlay, workspace }
    }
}

impl Draw<'_> {
    pub fn overlay(&self) -> &str {
        self.overlay
    }

    fn record(&self, is_acknowledged: bool, owed: Owed) -> bool {
        is_acknowledged.then(|| self.arena.ledger.acknowledge(&self.line, owed)).is_some()
    }

    /// Adds the line to a file, in one of the ways that there are.
    fn write(&self, world: &World, sandbox: &str, path: &str) -> bool {
        let line = format!("{}\n", self.line);
        match (self.random >> 16) % 3 {
            0 => {
                let script = format!("mkdir -p $(dirname {path}); echo {} >>{path}", self.line);
                self.sh(world, sandbox, &script)
            }
            1 => append(world, sandbox, path, line.as_bytes()).is_ok(),
            _ => {
                let new = format!("head\n{line}");
                let edit = json!({ "path": path, "old_string": "head\n", "new_string": new });
                call_tool(world, sandbox, "edit_file", edit).is_ok()
            }
        }
    }

    /// Work may fail in any way, since its sandbox can be stopped under it.
    fn sh(&self, world: &World, sandbox: &str, script: &str) -> bool {
        world.belljar(&["exec", sandbox, "--", "sh", "-c", script]).status == 0
    }

    #[track_caller]
    fn manage(&self, world: &World, words: &[&str]) -> bool {
        let run = world.belljar(&[words, &["--json"]].concat());
        let is_refusal = || REFUSALS.iter().any(|code| run.json()["error"]["code"] == *code);
        assert!(run.status == 0 || is_refusal(), "{words:?}: {run:#?}");
        run.status == 0
    }

    fn create(&self) -> bool {
        self.manage(
            self.world,
            &["create", self.overlay, "--overlay", "--workspace", self.workspace],
        )
    }

    fn start_session(&self) -> bool {
        let words = ["session", "start", SESSION, "--repo", &self.arena.origin];
        self.manage(&self.arena.worlds[0], &words)
    }

    fn end_session(&self, words: &[&str]) -> bool {
        self.manage(&self.arena.worlds[0], words) && self.start_session()
    }

    /// One that this overlay can use.
    fn some_checkpoint(&self) -> String {
        let mut own = names(self.world, &["checkpoint", "ls"]);
        own.retain(|name| name.starts_with(&format!("{}-", self.overlay)));
        own.swap_remove((self.random >> 16) as usize % own.len())
    }

    fn shared_file(&self) -> String {
        self.in_sub(&format!("f{}", self.random % SHARED_FILES))
    }

    fn in_sub(&self, path: &str) -> String {
        if self.workspace == "sub" { path.to_owned() } else { format!("sub/{path}") }
    }
}
