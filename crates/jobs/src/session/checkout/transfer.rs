//! Carries objects into and out of a sandbox, as pack streams.

use std::collections::BTreeSet;
use std::path::Path;

use belljar_base::units::Size;
use belljar_git::Git;
use belljar_sandbox::{Capture, Event, Exec, Files, Output};
use belljar_wire::{CHUNK, Error, ErrorCode, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Checkout, script};
use crate::session::refs::{self, Refs};
use crate::session::remote::{Mirror, Tips};

const LONGEST_ERROR: usize = 16 << 10;

impl Checkout {
    /// Gives it the commits that matter to a session on `branch`, and the tags in their history.
    /// It forgets the branches that the remote has deleted, whose commits would pass for pushed.
    pub async fn deliver_tips(
        &self,
        mirror: &Mirror,
        tips: &Tips,
        branch: &str,
        known: &Refs,
    ) -> Result<()> {
        let gone = known.keys().filter(|name| tips.is_gone(name));
        let deletions: String = gone.map(|name| format!("delete {name}\n")).collect();
        if !deletions.is_empty() {
            self.run(self.command(script!("set-refs"), &["0"]).input(deletions)).await?;
        }
        let mut wanted = tips.for_checkout(branch);
        if !wanted.is_empty() && tips.has_tags_beyond(known) {
            let tags = mirror.tags_in(wanted.values()).await?;
            wanted.extend(tags);
        }
        self.deliver(mirror, wanted, known).await
    }

    /// Gives it these refs, with the objects that `known` does not already lead to.
    pub async fn deliver(&self, mirror: &Mirror, mut wanted: Refs, known: &Refs) -> Result<()> {
        // A tag that it has stays as it is, as after `git fetch`.
        wanted
            .retain(|name, id| known.get(name).is_none_or(|old| old != id && !refs::is_tag(name)));
        if wanted.is_empty() {
            return Ok(());
        }
        let had: BTreeSet<_> = known.values().collect();
        if wanted.values().any(|id| !had.contains(id)) {
            let common = mirror.among(had).await?;
            self.unpack(mirror, refs::revisions(wanted.values(), &common)).await?;
        }
        self.set_refs(&wanted).await
    }

    async fn unpack(&self, mirror: &Mirror, revisions: String) -> Result<()> {
        if let Some(commits) = mirror.shallow_commits() {
            Files::of(&self.sandbox)?.write(self.file(".git/shallow"), commits).await?;
        }
        let command = self.command(script!("unpack"), &[]).open_stdin();
        let mut receiver = Exec::of(&self.sandbox)?.start(command).await?;
        let mut sender = mirror.pack(revisions)?;
        let (pack, stdin) = (sender.stdout.take(), receiver.take_stdin());
        let copy = async {
            let (Some(mut pack), Some(mut stdin)) = (pack, stdin) else { return };
            let mut piece = Vec::with_capacity(CHUNK);
            // Whichever end fails says why when it exits.
            while pack.read_buf(&mut piece).await.is_ok_and(|count| count > 0)
                && stdin.write(&piece).await.is_ok()
            {
                piece.clear();
            }
            let _ = stdin.close().await;
        };
        let ((), sent, received) = tokio::join!(copy, Git::finish(sender), receiver.output());
        match sent {
            // Without an exit code it died of a broken pipe, and the receiver knows the cause.
            Err(error) if error.exit_code().is_some() => Err(error),
            _ => self.judge(received?).map(drop),
        }
    }

    /// Writes `header` and then a pack of these revisions to a host file.
    pub async fn export(
        &self,
        revisions: &str,
        header: &str,
        path: &Path,
        limit: Size,
    ) -> Result<()> {
        let failed = |cause| Error::io("write", path, cause);
        let mut file = tokio::fs::File::create(path).await.map_err(failed)?;
        file.write_all(header.as_bytes()).await.map_err(failed)?;
        let command = self.command(script!("pack"), &[]).open_stdin();
        let mut sender = Exec::of(&self.sandbox)?.start(command).await?;
        let stdin = sender.take_stdin();
        let feed = async {
            if let Some(mut stdin) = stdin
                && stdin.write(revisions.as_bytes()).await.is_ok()
            {
                let _ = stdin.close().await;
            }
            std::future::pending().await
        };
        let drain = async {
            let (mut size, mut errors) = (0, Capture::new(LONGEST_ERROR));
            loop {
                match sender.next().await? {
                    Event::Stdout(bytes) if size + bytes.len() as u64 > limit.0 => {
                        let message = format!("the objects take more than {limit}");
                        return Err(Error::new(ErrorCode::LimitExceeded, message)
                            .with_hint("raise it with `belljar session start --transfer-limit`"));
                    }
                    Event::Stdout(bytes) => {
                        size += bytes.len() as u64;
                        file.write_all(bytes).await.map_err(failed)?;
                    }
                    Event::Stderr(bytes) => errors.push(bytes),
                    Event::Ended(outcome) => {
                        return Ok(Output::new(outcome, Capture::new(0), errors));
                    }
                    _ => {}
                }
            }
        };
        let output = tokio::select! {
            output = drain => output?,
            never = feed => never,
        };
        self.judge(output)?;
        file.flush().await.map_err(failed)
    }
}
