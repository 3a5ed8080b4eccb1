//! Deploys a folder into a sandbox and runs it there, as an HTTP app or as a worker.
//!
//! ```no_run
//! use belljar::deploy::{Source, WorkerSpec};
//! use belljar::{Belljar, Command, SandboxSpec};
//!
//! # async fn example() -> belljar::Result<()> {
//! let belljar = Belljar::new()?;
//! let worker = WorkerSpec::new("job-1", Command::new("python3").arg("main.py")).input("some text");
//! belljar.deploy_worker("jobs", SandboxSpec::new(), Source::new("worker"), worker).await?;
//! let status = belljar.open("jobs")?.workers()?.wait("job-1").await?;
//! assert!(status.outcome.success());
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::deploy::{
    App, AppSpec, AppState, AppStatus, Health, Phase, Progress, Restart, Source, Uploaded,
    WorkerSpec, WorkerStatus, Workers,
};
