use belljar::Result;
use belljar::init::{McpClient, SettingsFile, init};

use super::Context;

#[derive(clap::Args)]
pub struct Init {
    /// Also add `belljar mcp` to this client's settings in the project
    #[arg(long, value_enum, value_name = "CLIENT", value_delimiter = ',')]
    mcp: Vec<McpClient>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<u8> {
        let files = init(".", &self.mcp)?;
        let line = |SettingsFile { file, changed, .. }: &SettingsFile| match changed {
            true => format!("wrote {}", file.display()),
            false => format!("{} is set up already", file.display()),
        };
        context.format.print(&files, || files.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
