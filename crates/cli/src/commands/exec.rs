use std::ffi::OsString;

use belljar::Result;

use super::Context;
use crate::options::{Capture, ProgramOptions, Variables};
use crate::{foreground, report};

#[derive(clap::Args)]
pub struct Exec {
    /// The sandbox
    name: String,

    /// The program and its arguments [default: a shell]
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    words: Vec<OsString>,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    options: ProgramOptions,

    #[command(flatten)]
    capture: Capture,
}

impl Exec {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let command = self.capture.apply(self.options.command(&self.words, &self.variables.env)?);
        let sandbox = context.belljar.open(&self.name)?;
        let command = sandbox.exec()?.as_if_here(command, report::note).await?;
        let status = foreground::run(&sandbox, command, &self.options, context.format).await;
        report::notes(sandbox.notices().await);
        status
    }
}
