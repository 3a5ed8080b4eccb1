use belljar::units::Time;
use belljar::{Error, ErrorCode, Result};

use super::Context;
use super::processes::Target;
use crate::report::{self, Format};

#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    target: Target,

    /// Give up after this long, leaving the process as it is
    #[arg(long, value_name = "TIME")]
    timeout: Option<Time>,

    /// Wait only until its output matches this
    #[arg(long, value_name = "REGEX")]
    for_text: Option<String>,

    /// Wait only until this port inside accepts a connection
    #[arg(long, value_name = "PORT", value_parser = belljar::network::parse_port)]
    for_port: Option<u16>,
}

impl Wait {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Some(timeout) = self.timeout else { return self.wait(context).await };
        tokio::time::timeout(timeout.0, self.wait(context)).await.unwrap_or_else(|_| {
            let message = format!("gave up on process {} after {timeout}", self.target.id);
            Err(Error::new(ErrorCode::Timeout, message))
        })
    }

    async fn wait(&self, context: &Context) -> Result<u8> {
        let Target { name, id } = &self.target;
        let sandbox = context.belljar.open(name)?;
        let processes = sandbox.processes()?;
        if let Some(pattern) = &self.for_text {
            processes.wait_for_text(id, pattern).await?;
        }
        if let Some(port) = self.for_port {
            sandbox.ports()?.wait_for_process(id, port).await?;
        }
        if self.for_text.is_some() || self.for_port.is_some() {
            return context.format.print(&processes.status(id).await?.outcome, String::new);
        }
        let outcome = processes.wait(id).await?;
        match context.format {
            Format::Json => report::print_json(&outcome)?,
            Format::Text => report::note_intervention(&outcome),
        }
        Ok(outcome.shell_status())
    }
}
