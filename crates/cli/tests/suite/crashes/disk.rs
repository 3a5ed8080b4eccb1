//! Small disks that only a test's own machine sees.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::mount::{self, MountFlags, UnmountFlags};

use super::machine::Machine;
use super::processes;
use crate::support::Run;

/// Enough for a copy of the binary too.
const AMPLE: &str = "size=1g,nr_inodes=100k";

/// A disk in memory, whose free room can be set to the block and to the file.
pub struct Memory(PathBuf);

/// An ext4 disk in a file. The file holds only what the kernel has flushed.
pub struct Image {
    file: PathBuf,
    mount_point: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    Blocks,
    Inodes,
}

impl Memory {
    pub fn mount(machine: &Machine) -> Self {
        let disk = Self(machine.mount_point());
        mount::mount("tmpfs", &disk.0, "tmpfs", MountFlags::empty(), None).unwrap();
        disk.make_room();
        disk
    }

    pub fn used(&self, room: Room) -> u64 {
        let status = rustix::fs::statvfs(&self.0).unwrap();
        match room {
            Room::Blocks => status.f_blocks - status.f_bfree,
            Room::Inodes => status.f_files - status.f_ffree,
        }
    }

    pub fn leave(&self, room: Room, free: u64) {
        let option = if room == Room::Blocks { "nr_blocks" } else { "nr_inodes" };
        // It cannot shrink below what is used, which may be growing.
        let shrink = || self.resize(&format!("{option}={}", self.used(room) + free));
        crate::support::eventually("the disk shrank", || shrink().is_ok());
    }

    pub fn make_room(&self) {
        self.resize(AMPLE).unwrap();
    }

    fn resize(&self, options: &str) -> rustix::io::Result<()> {
        mount::mount_remount(&self.0, MountFlags::empty(), options)
    }
}

impl Image {
    pub fn mount(machine: &Machine) -> Self {
        let image = Self { file: machine.folder.join("image"), mount_point: machine.mount_point() };
        File::create(&image.file).unwrap().set_len(64 << 20).unwrap();
        let options = ["-q", "-m0", "-b4096", "-N8192"];
        Run::of(Command::new("/usr/sbin/mkfs.ext4").args(options).arg(&image.file)).ok();
        image.attach();
        image
    }

    /// Ends every process, and leaves the disk as the next boot would find it.
    pub fn cut_power(&self) {
        processes::stop_all();
        let (unflushed, flushed) =
            (self.mount_point.join("unflushed"), self.file.with_extension("new"));
        std::fs::write(&unflushed, "lost").unwrap();
        Run::of(Command::new("cp").args([&self.file, &flushed])).ok();
        let all = processes::all();
        all.iter().for_each(|process| drop(processes::kill(process, &[])));
        processes::await_none();
        mount::unmount(&self.mount_point, UnmountFlags::DETACH).unwrap();
        std::fs::rename(flushed, &self.file).unwrap();
        self.attach();
        assert_eq!(std::fs::read(&unflushed).unwrap_or_default(), b"", "the cut lost nothing");
        // Writing over a file would have ext4 flush it.
        let _ = std::fs::remove_file(unflushed);
    }

    pub fn flush(&self) {
        rustix::fs::syncfs(File::open(&self.mount_point).unwrap()).unwrap();
    }

    /// Leaves no block free.
    pub fn fill(&self, folder: &Path) {
        let mut filler = File::create(folder.join("filler")).unwrap();
        for _ in 0..2 {
            std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
            self.flush();
        }
    }

    fn attach(&self) {
        // Without the journal's own timer, only a flush makes anything last.
        let options = ["-t", "ext4", "-o", "loop,commit=600,noinit_itable"];
        Run::of(Command::new("mount").args(options).args([&self.file, &self.mount_point])).ok();
    }
}
