use belljar::Result;
use belljar::tools::{ToolOptions, Tools, instructions};
use belljar_mcp::{Server, stdio};

use super::Context;
use super::chosen::SandboxChoice;
use crate::report::{self, SUCCESS};

const NO_WORKSPACE: &str = "the user must add --workspace DIR, a project's folder, to this server's \
    arguments in the MCP client's configuration";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Serve a sandbox's tools to an agent, over MCP on stdin and stdout
    Mcp(Box<Mcp>),
}

#[derive(clap::Args)]
pub struct Mcp {
    /// Add structured content to each result, for a client that is a program and not a model
    #[arg(long, overrides_with = "text_only")]
    structured: bool,

    /// Send only the text of each result [default]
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
        let Mcp { structured, mut choice, tools, .. } = *command;
        choice.resumes = true;
        let serve = |tools, instructions, sandbox| {
            stdio::serve(Server {
                tools,
                instructions,
                sandbox,
                sends_structured_content: structured,
            })
        };
        match choice.open(&context.belljar, &tools).await {
            Ok(chosen) => {
                let sandbox = &chosen.sandbox;
                super::changes::offer_undo(sandbox).await;
                let served = async {
                    let (tools, others) = tools.tools(sandbox, |note| report::note(note)).await?;
                    let served = serve(tools, instructions(sandbox), Some(sandbox.clone())).await;
                    others.close().await;
                    served
                };
                served.await.and(chosen.close().await)?;
            }
            // Desktop clients start servers in `/`, and of one that exits show only that it did.
            Err(error) => {
                let error = match error.hint() {
                    Some(hint) if hint.contains("--workspace") => error.with_hint(NO_WORKSPACE),
                    Some(hint) if hint.contains("belljar trust") => {
                        let hint = format!("the user must {hint}, and start this server again");
                        error.with_hint(hint)
                    }
                    _ => return Err(error),
                };
                report::note(&error);
                serve(
                    Tools::without_sandbox(error.clone()),
                    format!("No tool can work: {error}."),
                    None,
                )
                .await?;
            }
        }
        Ok(SUCCESS)
    }
}
