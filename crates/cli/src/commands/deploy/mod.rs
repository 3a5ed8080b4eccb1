//! `app` and `worker`.

mod app;
mod source;
mod worker;

use belljar::Result;

use super::Context;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Deploy an HTTP server behind a URL that lasts
    #[command(subcommand)]
    App(app::Commands),
    /// Deploy programs that have an input, limits and an outcome
    #[command(subcommand)]
    Worker(worker::Commands),
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::App(command) => command.run(context).await,
            Self::Worker(command) => command.run(context).await,
        }
    }
}
