//! Makes the copies of `--copy`, which whoever starts the sandbox sends into it.

use std::fs::File;
use std::path::PathBuf;

use belljar_spec::Mapping;
use belljar_storage::{Record, remove_tree};
use belljar_wire::{Error, Result};

use super::Sandbox;

/// An empty file. It tells a start that was cut short from a copy that waits for the next start.
const MARK: &str = "copying";

impl Sandbox {
    /// Before a start.
    pub(super) fn announce_copies(&self) -> Result<()> {
        let Some(mark) = self.mark() else { return Ok(()) };
        File::create(&mark).map(drop).map_err(|cause| Error::io("write", &mark, cause))
    }

    /// Whether a start has yet to make its copies, be it under way or killed.
    pub(super) fn awaits_copies(&self) -> bool {
        self.mark().is_some_and(|mark| mark.exists())
    }

    /// The caller holds its lock.
    pub(super) async fn make_copies(&self) -> Result<()> {
        let (record, mark) = (self.record(), self.mark());
        for copy in unmade(&record) {
            let destination = belljar_provider::copy_destination(&record, copy)?;
            let copied =
                self.without_starting().upload_as(&copy.host, &destination, None, |_| {}).await;
            copied.map_err(|error| error.context("--copy"))?;
            self.flush_files().await?;
            let mut done = Record::clone(&self.record());
            done.copied.push(copy.clone());
            self.save(done)?;
        }
        mark.map_or(Ok(()), |mark| remove_tree(&mark))
    }

    /// Nothing, if there is no copy to make.
    fn mark(&self) -> Option<PathBuf> {
        unmade(&self.record()).next()?;
        Some(self.folder()?.path().join(MARK))
    }
}

fn unmade(record: &Record) -> impl Iterator<Item = &Mapping> {
    record.spec.copy.iter().filter(|copy| !record.copied.contains(copy))
}
