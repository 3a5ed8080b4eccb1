//! The commands that review, undo and fork a sandbox's work.

mod checkpoint;

use belljar::Result;

use super::Context;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Save a sandbox's files, to go back to them or to fork from them
    #[command(subcommand)]
    Checkpoint(checkpoint::Checkpoint),
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::Checkpoint(command) => command.run(context).await,
        }
    }
}
