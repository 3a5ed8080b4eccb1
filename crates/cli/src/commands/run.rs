use std::ffi::OsString;

use belljar::{Provider, Result, SandboxSpec};

use super::{Context, network};
use crate::options::{Capture, ProgramOptions};
use crate::{foreground, report};

#[derive(clap::Args)]
pub struct Run {
    /// Keep the sandbox under this name, or use the one that has it
    #[arg(long)]
    name: Option<String>,

    /// Start with the files, variables and secrets of this checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<String>,

    /// Publish a port on the host's loopback while the program runs
    #[arg(short, long, value_name = "[HOST_PORT:]PORT")]
    publish: Vec<network::Publish>,

    /// The program and its arguments [default: the image's entry point, else a shell]
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    words: Vec<OsString>,

    #[command(flatten)]
    spec: SandboxSpec,

    #[command(flatten)]
    options: ProgramOptions,

    #[command(flatten)]
    capture: Capture,
}

impl Run {
    pub async fn run(mut self, context: &Context) -> Result<u8> {
        let belljar = &context.belljar;
        // On a sandbox that exists, `--env` is the command's option and not the sandbox's.
        let exists = self.name.as_ref().is_some_and(|name| belljar.open(name).is_ok());
        let variables = if exists { self.spec.take_variables() } else { Vec::new() };
        let mut command = self.capture.apply(self.options.command(&self.words, &variables)?);
        let is_from_here = exists && self.spec.workspace.is_none();
        self.spec.check_can_run(self.options.tty)?;
        if self.name.is_none() {
            // A keeper leaves its parent, and this one would otherwise end as an orphan.
            let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        }
        let sandbox = match (&self.name, &self.from) {
            (Some(name), None) => belljar.get_or_create(name, self.spec).await?.0,
            (None, None) => belljar.in_memory(self.spec).await?,
            (Some(name), Some(from)) => {
                Box::pin(belljar.create_from(name, from, self.spec)).await?
            }
            (None, Some(from)) => Box::pin(belljar.temporary_from(from, self.spec)).await?,
        };
        if let Some(entry_point) = sandbox.entry_point().filter(|_| self.words.is_empty()) {
            command = self.capture.apply(self.options.apply(entry_point, &variables)?);
        }
        // Whoever names `local` has chosen it, and its programs' stderr should stay theirs.
        if sandbox.provider() != Provider::Local {
            sandbox.warnings().await.iter().for_each(report::note);
        }
        if is_from_here {
            command = sandbox.exec()?.as_if_here(command, report::note).await?;
        }
        let published = network::publish(&sandbox, &self.publish).await?;
        let status = foreground::run(&sandbox, command, &self.options, context.format).await;
        futures_util::future::join_all(published.into_iter().map(|port| port.close())).await;
        match self.name {
            Some(_) => report::notes(sandbox.notices().await),
            None => {
                let remove = super::remove_unless_changed(&sandbox);
                sandbox.with_last_notices(remove, report::notes).await?;
            }
        }
        status
    }
}
