use belljar::Result;

use super::Context;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {}

impl Commands {
    pub async fn run(self, _context: &Context) -> Result<u8> {
        match self {}
    }
}
