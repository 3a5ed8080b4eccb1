//! Code Mode: one TypeScript program calls many tools. The tools run here, the program runs in the
//! sandbox, and only its result comes back.
//!
//! ```no_run
//! use belljar::code_mode::RunOptions;
//! use belljar::tools::Tools;
//!
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let source = "const { content } = await external_read_file({ path: 'a.txt' });
//!               return content.length";
//! let tools = Tools::for_sandbox(&sandbox);
//! let report = sandbox.code_mode()?.run(source, &tools, RunOptions::new()).await?;
//! println!("{}", report.result);
//! # Ok(())
//! # }
//! ```

mod agent_tools;
mod bridge;
mod declarations;
mod engine;
mod functions;
mod logs;
mod options;
mod report;
mod search;
mod servers;

use std::path::{Path, PathBuf};

pub use belljar_wire::script::ProgramError;
use belljar_wire::{Capability, Result};

use self::bridge::Bridge;
pub use self::declarations::declarations;
pub use self::options::{CodeOptions, Engine, RunOptions};
pub use self::report::{ProgramEvent, Report};
pub use self::servers::Servers;
use crate::host_path::is_under_any;
use crate::tools::Tools;
use crate::{Sandbox, SandboxSpec};

const NEEDED_BY: &str = "Code Mode";

/// Runs programs in a sandbox. It comes from [`Sandbox::code_mode`].
#[derive(Clone, Debug)]
pub struct CodeMode {
    sandbox: Sandbox,
    options: CodeOptions,
}

impl Sandbox {
    /// The right to run Code Mode programs.
    pub fn code_mode(&self) -> Result<CodeMode> {
        self.require(Capability::Processes, NEEDED_BY)?;
        Ok(CodeMode { sandbox: self.clone(), options: CodeOptions::new() })
    }

    /// Whether a host file lies where its programs write, and was not sealed when it was made.
    #[doc(hidden)]
    pub fn can_change(&self, host_file: &Path) -> bool {
        let spec = &self.record().spec;
        let is_exposed = |real: PathBuf| {
            !spec.sealed.contains(&real) && is_under_any(&real, &spec.writable_host_paths())
        };
        host_file.canonicalize().is_ok_and(is_exposed)
    }
}

impl SandboxSpec {
    /// Refuses before a sandbox is made for nothing.
    #[doc(hidden)]
    pub fn check_can_run_code(&self) -> Result<()> {
        // A file of options has not been read yet; the sandbox itself is checked later.
        self.require(Capability::Processes, NEEDED_BY)
    }
}

impl CodeMode {
    /// Chooses the engine and the limits.
    pub fn with_options(self, options: CodeOptions) -> Self {
        Self { options, ..self }
    }

    /// Runs `source`, the body of an async function, in which each of `tools` is the function
    /// `external_NAME`. A program that fails is no error: see [`Report::error`]. Dropping the
    /// future ends the program and cancels its calls.
    pub async fn run(&self, source: &str, tools: &Tools, options: RunOptions) -> Result<Report> {
        self.options.check()?;
        self.options.check_source(source.len())?;
        let RunOptions { calls, observer, cancelled } = options;
        let bridge = Bridge::new(&self.options, tools, &calls, observer.as_deref());
        let cancelled = cancelled.unwrap_or_else(|| Box::pin(std::future::pending()));
        match self.options.engine {
            Engine::QuickJs => bridge.run(engine::QuickJs, &self.sandbox, source, cancelled).await,
            Engine::Node => {
                bridge.run(engine::Node::default(), &self.sandbox, source, cancelled).await
            }
        }
    }
}
