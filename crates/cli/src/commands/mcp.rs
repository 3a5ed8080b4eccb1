use belljar::Result;

use super::Context;
use crate::mcp::{Server, stdio};
use crate::report::SUCCESS;
use crate::tool_options::{SandboxChoice, Storage, ToolOptions};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Serve a sandbox's tools to an agent, over MCP on stdin and stdout
    Mcp(Box<Mcp>),
}

#[derive(clap::Args)]
pub struct Mcp {
    /// Send no structured content, for a client that shows it to the model in place of the text
    #[arg(long)]
    text_only: bool,

    #[command(flatten)]
    choice: SandboxChoice,

    #[command(flatten)]
    tools: ToolOptions,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Self::Mcp(command) = self;
        let storage =
            if command.choice.spec.needs_no_folder() { Storage::Memory } else { Storage::Disk };
        let chosen = command.choice.open(&context.belljar, &command.tools, storage).await?;
        let (tools, others) = command.tools.tools(&chosen.sandbox).await?;
        let server = Server {
            tools,
            instructions: belljar::tools::instructions(&chosen.sandbox),
            sends_structured_content: !command.text_only,
        };
        stdio::serve(server).await?;
        others.close().await;
        chosen.close().await.map(|()| SUCCESS)
    }
}
