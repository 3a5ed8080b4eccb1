//! The sandbox of a command that serves tools.

use belljar::tools::ToolOptions;
use belljar::{Belljar, Origin, Result, Sandbox, SandboxSpec};

use crate::report;

#[derive(clap::Args)]
pub struct SandboxChoice {
    /// Use the sandbox that has this name, or make it and keep it [default: a temporary one]
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,

    #[command(flatten)]
    pub spec: SandboxSpec,

    /// Whether an unnamed overlay goes on with the changes of an earlier one.
    #[arg(skip)]
    pub resumes: bool,
}

pub struct ChosenSandbox {
    pub sandbox: Sandbox,
    is_temporary: bool,
}

impl SandboxChoice {
    /// A new sandbox cannot change the host files that `tools` names.
    pub async fn open(self, belljar: &Belljar, tools: &ToolOptions) -> Result<ChosenSandbox> {
        let spec = tools.seal_files(self.spec)?;
        let sandbox = match &self.sandbox {
            Some(name) => belljar.get_or_create(name, spec).await?.0,
            None if self.resumes => resume(belljar, spec).await?,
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
            let remove = super::remove_unless_changed(&self.sandbox);
            self.sandbox.with_last_notices(remove, report::notes).await
        } else {
            report::notes(self.sandbox.notices().await);
            Ok(())
        }
    }
}

async fn resume(belljar: &Belljar, spec: SandboxSpec) -> Result<Sandbox> {
    let (sandbox, origin) = belljar.resumable(spec).await?;
    if origin == Origin::Existing {
        report::note(format!("going on with the changes that {} holds", sandbox.name()));
    }
    Ok(sandbox)
}
