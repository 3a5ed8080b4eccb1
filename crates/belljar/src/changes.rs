//! Changes to a host folder that a sandbox holds back, for a person to review and then apply.
//!
//! ```no_run
//! use belljar::changes::ApplyOptions;
//! use belljar::{Belljar, Command, SandboxSpec};
//!
//! # async fn example(belljar: Belljar) -> belljar::Result<()> {
//! let sandbox = belljar.create("fix", SandboxSpec::new().workspace("project").overlay(true)).await?;
//! sandbox.exec()?.run(Command::shell("cargo fmt")).await?;
//! let changes = sandbox.changes()?;
//! changes.diff().await?.write_patch(std::io::stdout())?;
//! changes.apply(ApplyOptions::new().path("src")).await?;
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::changes::{
    Applied, ApplyOptions, Change, ChangeKind, Changes, Commit, Diff, GitRef, Hunk, Reason, Side,
    Style, SyncOptions, Synced, Undo, UndoOptions, UndoPoint, Undone, Unread,
};
