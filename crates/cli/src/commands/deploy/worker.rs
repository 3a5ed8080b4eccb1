use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use belljar::deploy::{Restart, WorkerSpec, WorkerStatus, Workers};
use belljar::units::{Size, Time};
use belljar::{Error, ErrorCode, Pair, Result, SandboxSpec, with};

use super::source::SourceOptions;
use crate::commands::logs::LogView;
use crate::commands::{Context, Named};
use crate::options::ProgramOptions;
use crate::report::{self, Format};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Deploy a folder and start a program in a copy of it
    Deploy(Box<Deploy>),
    /// List a sandbox's workers
    #[command(alias = "list")]
    Ls(Named),
    /// Describe a worker
    Status {
        #[command(flatten)]
        target: Target,

        /// Start the sandbox if it is stopped
        #[arg(long)]
        wake: bool,
    },
    /// Print a worker's output
    Logs {
        #[command(flatten)]
        target: Target,

        #[command(flatten)]
        view: LogView,
    },
    /// Wait for a worker to end, and exit as it did
    Wait {
        #[command(flatten)]
        target: Target,

        /// Give up after this long, leaving the worker as it is
        #[arg(long, value_name = "TIME")]
        timeout: Option<Time>,
    },
    /// End a worker and all that it started
    Cancel(Target),
    /// Run a worker's release, command and input again
    Relaunch {
        #[command(flatten)]
        target: Target,

        /// The id of the new execution
        #[arg(long = "id", value_name = "NEW")]
        new_id: String,
    },
}

#[derive(clap::Args)]
#[command(about = None)]
pub struct Target {
    /// The sandbox
    name: String,

    /// The worker's id
    id: String,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    source: SourceOptions,

    /// The id of this execution; repeating a deploy with it starts nothing new
    #[arg(long)]
    id: String,

    /// A file for its stdin, or - for your own
    #[arg(long, value_name = "FILE", conflicts_with = "no_stdin")]
    input: Option<PathBuf>,

    /// The largest input [default: 16M]
    #[arg(long, value_name = "SIZE")]
    input_limit: Option<Size>,

    /// When the sandbox starts it again
    #[arg(long, value_name = "WHEN", default_value = "never")]
    restart: When,

    /// A limit by its name: cpu_time, address_space, file_size or open_files
    #[arg(long, value_name = "NAME=VALUE")]
    limit: Vec<Pair>,

    /// Go on to wait for it, and exit as it did
    #[arg(long)]
    wait: bool,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, required = true)]
    words: Vec<OsString>,

    #[command(flatten)]
    spec: SandboxSpec,

    #[command(flatten)]
    options: ProgramOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    Never,
    OnFailure,
    Always,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let format = context.format;
        let workers = |name: &str| context.belljar.open(name)?.workers();
        let print = |status: WorkerStatus| format.print(&status, || describe(&status));
        match self {
            Self::Deploy(command) => command.run(context).await,
            Self::Ls(Named { name }) => list(&workers(&name)?, format).await,
            Self::Status { target: Target { name, id }, wake } => {
                let workers = workers(&name)?;
                if wake {
                    context.belljar.open(&name)?.start().await?;
                }
                print(workers.status(&id).await?)
            }
            Self::Logs { target: Target { name, id }, view } => {
                workers(&name)?.require_started(&id).await?;
                view.print(&context.belljar.open(&name)?.processes()?, &id, format).await
            }
            Self::Wait { target: Target { name, id }, timeout } => {
                wait(&workers(&name)?, &id, timeout, format).await
            }
            Self::Cancel(Target { name, id }) => print(workers(&name)?.cancel(&id).await?),
            Self::Relaunch { target: Target { name, id }, new_id } => {
                format.print(&workers(&name)?.relaunch(&id, &new_id).await?, || new_id)
            }
        }
    }
}

impl Deploy {
    async fn run(self, context: &Context) -> Result<u8> {
        if self.options.tty {
            return Err(Error::invalid("a worker has no terminal").with_hint("leave --tty out"));
        }
        let (name, worker) = (&self.source.name, self.worker().await?);
        let status =
            context.belljar.deploy_worker(name, self.spec, self.source.source(), worker).await?;
        if self.wait {
            return wait(&context.belljar.open(name)?.workers()?, &self.id, None, context.format)
                .await;
        }
        context.format.print(&status, || self.id)
    }

    async fn worker(&self) -> Result<WorkerSpec> {
        let restart = match self.restart {
            When::Never => Restart::Never,
            When::OnFailure => Restart::OnFailure,
            When::Always => Restart::Always,
        };
        let mut worker =
            WorkerSpec::new(&self.id, self.options.command(&self.words, &[])?).restart(restart);
        worker = with(worker, self.input_limit.map(|size| size.0), WorkerSpec::input_limit);
        for Pair { name, value } in &self.limit {
            worker = worker.limit(name, value.as_deref().unwrap_or_default())?;
        }
        match &self.input {
            None => Ok(worker),
            Some(path) if path.as_os_str() == "-" => worker.input_from(tokio::io::stdin()).await,
            Some(path) => {
                let file = tokio::fs::File::open(path).await;
                let file = file.map_err(|cause| Error::io("read the input", path, cause))?;
                worker.input_from(file).await.map_err(|error| error.context(path.display()))
            }
        }
    }
}

async fn list(workers: &Workers, format: Format) -> Result<u8> {
    let statuses = workers.list().await?;
    let row = |status: &WorkerStatus| {
        let time = Time(Duration::from_secs(status.outcome.duration_ms / 1000)).to_string();
        let restarts = status.restarts.to_string();
        [status.id.clone(), describe(status), time, restarts, status.command.join(" ")]
    };
    let heading = ["ID", "STATE", "TIME", "RESTARTS", "COMMAND"];
    format.print(&statuses, || report::table(heading, statuses.iter().map(row)))
}

async fn wait(workers: &Workers, id: &str, timeout: Option<Time>, format: Format) -> Result<u8> {
    let status = match timeout {
        None => workers.wait(id).await?,
        Some(timeout) => {
            tokio::time::timeout(timeout.0, workers.wait(id)).await.map_err(|_| {
                Error::new(
                    ErrorCode::Timeout,
                    format!("gave up on the worker {id} after {timeout}"),
                )
            })??
        }
    };
    match (format, &status.error) {
        (Format::Json, _) => report::print_json(&status)?,
        (Format::Text, Some(error)) => return Err(error.clone()),
        (Format::Text, None) => report::note_intervention(&status.outcome),
    }
    Ok(status.outcome.shell_status())
}

fn describe(status: &WorkerStatus) -> String {
    let state = report::describe(&status.outcome);
    status.phase.map_or(state.clone(), |phase| format!("{state} ({phase})"))
}
