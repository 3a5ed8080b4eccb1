//! Deploys a folder into a sandbox and runs it there, as an HTTP app or as a worker.

mod app;
mod deployment;
mod install;
mod preflight;
mod progress;
mod records;
mod source;
mod worker;

pub use belljar_wire::Restart;

pub use self::app::{App, AppSpec, AppState, AppStatus, Health, deploy_app, resident};
pub use self::progress::{Phase, Progress, Uploaded};
pub use self::source::Source;
pub(crate) use self::worker::prune;
pub use self::worker::{WorkerSpec, WorkerStatus, Workers, deploy_worker};
