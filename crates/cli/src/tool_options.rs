//! What the commands that serve tools share: their sandbox, and their tools.

use std::path::PathBuf;

use belljar::code_mode::{CodeOptions, Servers};
use belljar::internal::Time;
use belljar::tools::{Policy, Tools};
use belljar::{Belljar, Result, Sandbox, SandboxSpec};

use crate::report;

#[derive(clap::Args)]
pub struct SandboxChoice {
    /// Use the sandbox that has this name, or make it and keep it [default: a temporary one]
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,

    #[command(flatten)]
    pub spec: SandboxSpec,
}

pub struct ChosenSandbox {
    pub sandbox: Sandbox,
    is_temporary: bool,
}

#[derive(clap::Args)]
pub struct ToolOptions {
    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    pub code: CodeOptions,

    /// An mcpServers file: its servers run on the host, and programs can call their tools
    #[arg(long, value_name = "FILE")]
    servers: Option<PathBuf>,

    /// How long each of those servers may take to start
    #[arg(long, value_name = "TIME", default_value = "20s")]
    server_timeout: Time,
}

impl SandboxChoice {
    /// A new sandbox cannot change the host files that `tools` names.
    pub async fn open(self, belljar: &Belljar, tools: &ToolOptions) -> Result<ChosenSandbox> {
        let spec = tools.seal_files(self.spec)?;
        let sandbox = match &self.sandbox {
            Some(name) => belljar.get_or_create(name, spec).await?.0,
            None if spec.needs_no_folder() => belljar.in_memory(spec).await?,
            None => belljar.temporary(spec).await?,
        };
        sandbox.warnings().await.iter().for_each(report::note);
        Ok(ChosenSandbox { sandbox, is_temporary: self.sandbox.is_none() })
    }
}

impl ChosenSandbox {
    /// Removes a temporary sandbox, and leaves a named one as it is.
    pub async fn close(self) -> Result<()> {
        if self.is_temporary {
            let remove = crate::commands::remove_unless_changed(&self.sandbox);
            self.sandbox.with_last_notices(remove, report::notes).await
        } else {
            report::notes(self.sandbox.notices().await);
            Ok(())
        }
    }
}

impl ToolOptions {
    /// The sandbox's tools, the servers' and Code Mode's own, under the policy.
    pub async fn tools(&self, sandbox: &Sandbox) -> Result<(Tools, Servers)> {
        let (tools, servers) = self.gather(sandbox).await?;
        Ok((tools.with_code_mode(sandbox, self.code.clone(), self.policy.clone())?, servers))
    }

    /// Without Code Mode's own, which take time to describe.
    pub async fn for_programs(&self, sandbox: &Sandbox) -> Result<(Tools, Servers)> {
        let (tools, servers) = self.gather(sandbox).await?;
        Ok((tools.with_policy(self.policy.clone())?, servers))
    }

    async fn gather(&self, sandbox: &Sandbox) -> Result<(Tools, Servers)> {
        let mut tools = Tools::for_sandbox(sandbox);
        let mut servers = Servers::default();
        if let Some(file) = &self.servers {
            sandbox.code_mode()?;
            if sandbox.can_change(file) {
                report::note(format_args!(
                    "the sandbox can change {}, which names programs for the host to run \
                    (keep it outside the workspace)",
                    file.display()
                ));
            }
            servers = Servers::start(file, sandbox, self.server_timeout.0).await?;
            for missing in servers.add_to(&mut tools, &self.policy) {
                report::note(&missing);
                missing.output().unwrap_or_default().lines().for_each(report::note);
            }
        }
        Ok((tools, servers))
    }

    pub fn seal_files(&self, spec: SandboxSpec) -> Result<SandboxSpec> {
        let servers = self.servers.as_deref().map(Servers::files).unwrap_or_default();
        let spec = self.policy.touch_audit_file()?.into_iter().fold(spec, SandboxSpec::seal);
        Ok(servers.into_iter().fold(spec, SandboxSpec::seal))
    }
}
