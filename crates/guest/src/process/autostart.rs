//! The commands to start with the sandbox, each in a file `start-ID` among the records.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use belljar_wire::{AtomicFile, CommandSpec};
use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const PREFIX: &str = "start-";

pub struct Autostarts(pub(super) Option<Rc<OwnedFd>>);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    sequence: u64,
    command: CommandSpec,
}

impl Autostarts {
    pub fn add(&self, id: &str, sequence: u64, command: CommandSpec) -> io::Result<()> {
        let Some(folder) = &self.0 else { return Ok(()) };
        let mut file = AtomicFile::create_in(folder, format!("{PREFIX}{id}").as_ref())?;
        file.file().write_all(&serde_json::to_vec(&Stored {
            version: VERSION,
            sequence,
            command,
        })?)?;
        file.file().sync_data()?;
        file.commit()
    }

    pub fn remove(&self, id: &str) {
        let name = format!("{PREFIX}{id}");
        let _ = self.0.as_ref().map(|folder| rustix::fs::unlinkat(folder, name, AtFlags::empty()));
    }

    /// With the ids that they last ran under, oldest first.
    pub fn all(&self) -> Vec<(String, CommandSpec)> {
        let Some(folder) = &self.0 else { return Vec::new() };
        let open = |name: &str| {
            rustix::fs::openat(folder, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
        };
        let read = |name: &str| {
            let id = name.strip_prefix(PREFIX)?.to_owned();
            let text = io::read_to_string(File::from(open(name).ok()?)).ok()?;
            serde_json::from_str(&text)
                .ok()
                .filter(|it: &Stored| it.version <= VERSION)
                .map(|it| (id, it))
        };
        let entries = open(".").and_then(Dir::new).into_iter().flatten().flatten();
        let mut all: Vec<_> =
            entries.filter_map(|it| read(it.file_name().to_str().ok()?)).collect();
        all.sort_by_key(|(_, stored)| stored.sequence);
        all.into_iter().map(|(id, stored)| (id, stored.command)).collect()
    }
}
