//! What the commands that serve tools share: their sandbox, and their tools.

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

/// Where a temporary sandbox keeps its private files.
#[derive(Clone, Copy)]
pub enum Storage {
    /// It can stop, start again and take checkpoints.
    Disk,
    /// Quicker to start.
    Memory,
}

pub struct ChosenSandbox {
    pub sandbox: Sandbox,
    is_temporary: bool,
}

#[derive(clap::Args)]
pub struct ToolOptions {
    #[command(flatten)]
    policy: Policy,
}

impl SandboxChoice {
    /// A new sandbox cannot change the host files that `tools` names.
    pub async fn open(
        self,
        belljar: &Belljar,
        tools: &ToolOptions,
        storage: Storage,
    ) -> Result<ChosenSandbox> {
        let spec = tools.seal_files(self.spec)?;
        let sandbox = match (&self.sandbox, storage) {
            (Some(name), _) => belljar.get_or_create(name, spec).await?.0,
            (None, Storage::Disk) => belljar.temporary(spec).await?,
            (None, Storage::Memory) => belljar.in_memory(spec).await?,
        };
        sandbox.warnings().await.iter().for_each(report::note);
        Ok(ChosenSandbox { sandbox, is_temporary: self.sandbox.is_none() })
    }
}

impl ChosenSandbox {
    /// Removes a temporary sandbox, and leaves a named one as it is.
    pub async fn close(self) -> Result<()> {
        if self.is_temporary { self.sandbox.remove().await } else { Ok(()) }
    }
}

impl ToolOptions {
    /// The sandbox's tools, under the policy.
    pub async fn tools(&self, sandbox: &Sandbox) -> Result<Tools> {
        Tools::for_sandbox(sandbox).with_policy(self.policy.clone())
    }

    fn seal_files(&self, spec: SandboxSpec) -> Result<SandboxSpec> {
        Ok(self.policy.touch_audit_file()?.into_iter().fold(spec, SandboxSpec::seal))
    }
}
