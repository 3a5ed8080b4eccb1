//! The tools that a server offers, as its flags describe them.

use std::fmt::Display;
use std::path::PathBuf;

use belljar_base::units::Time;
use belljar_sandbox::Sandbox;
use belljar_spec::SandboxSpec;
use belljar_wire::Result;

use super::code_mode::{CodeMode, CodeOptions, Servers};
use super::{Policy, Tools};

/// Hears what is amiss, but stops nothing.
type Note = fn(&dyn Display);

/// The tools to offer in each sandbox: its own, those of other MCP servers, and Code Mode.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ToolOptions {
    #[command(flatten)]
    policy: Policy,

    /// The engine and the limits of programs.
    #[command(flatten)]
    pub code: CodeOptions,

    /// An mcpServers file: its servers run on the host, and programs can call their tools
    #[arg(long, value_name = "FILE")]
    servers: Option<PathBuf>,

    /// How long each of those servers may take to start
    #[arg(long, value_name = "TIME", default_value = "20s")]
    server_timeout: Time,
}

impl ToolOptions {
    /// The sandbox's tools, the servers' and Code Mode's own, under the policy.
    pub async fn tools(
        &self,
        sandbox: impl AsRef<Sandbox>,
        note: Note,
    ) -> Result<(Tools, Servers)> {
        let sandbox = sandbox.as_ref();
        let (tools, servers) = self.gather(sandbox, note).await?;
        Ok((tools.with_code_mode(sandbox, self.code.clone(), self.policy.clone())?, servers))
    }

    /// Without Code Mode's own, which take time to describe.
    pub async fn for_programs(
        &self,
        sandbox: impl AsRef<Sandbox>,
        note: Note,
    ) -> Result<(Tools, Servers)> {
        let sandbox = sandbox.as_ref();
        let (tools, servers) = self.gather(sandbox, note).await?;
        Ok((tools.with_policy(self.policy.clone())?, servers))
    }

    async fn gather(&self, sandbox: &Sandbox, note: Note) -> Result<(Tools, Servers)> {
        let mut tools = Tools::for_sandbox(sandbox);
        let mut servers = Servers::default();
        if let Some(file) = &self.servers {
            CodeMode::of(sandbox)?;
            if sandbox.can_change(file) {
                note(&format_args!(
                    "the sandbox can change {}, which names programs for the host to run \
                    (keep it outside the workspace)",
                    file.display()
                ));
            }
            servers = Servers::start(file, sandbox, self.server_timeout.0).await?;
            for missing in servers.add_to(&mut tools, &self.policy) {
                note(&missing);
                missing.output().unwrap_or_default().lines().for_each(|line| note(&line));
            }
        }
        Ok((tools, servers))
    }

    /// Keeps a new sandbox from changing the host files that these options name.
    pub fn seal_files(&self, spec: SandboxSpec) -> Result<SandboxSpec> {
        let servers = self.servers.as_deref().map(Servers::files).unwrap_or_default();
        let spec = self.policy.touch_audit_file()?.into_iter().fold(spec, SandboxSpec::seal);
        Ok(servers.into_iter().fold(spec, SandboxSpec::seal))
    }
}
