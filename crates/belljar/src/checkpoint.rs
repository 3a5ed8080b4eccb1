//! Checkpoints: a sandbox's workspace and home as they once were, to go back to or to fork from.
//!
//! ```no_run
//! use belljar::{Belljar, Command, SandboxSpec};
//!
//! # async fn example(belljar: Belljar) -> belljar::Result<()> {
//! let base = belljar.create("base", SandboxSpec::new().workspace("project").overlay(true)).await?;
//! base.exec()?.run(Command::shell("make")).await?;
//! base.checkpoints()?.create("built").await?;
//! let attempt = belljar.create_from("attempt-1", "built", SandboxSpec::new()).await?;
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::checkpoint::{CheckpointInfo, Checkpoints, Restored};
