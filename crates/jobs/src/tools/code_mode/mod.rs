//! Code Mode: one TypeScript program calls many tools. The tools run here, the program runs in the
//! sandbox, and only its result comes back.

mod agent_tools;
mod bridge;
mod declarations;
mod engine;
mod functions;
mod listing;
mod logs;
mod options;
mod report;
mod search;
mod servers;

use belljar_sandbox::Sandbox;
pub use belljar_wire::script::ProgramError;
use belljar_wire::{Capability, Result};

use self::bridge::Bridge;
pub use self::declarations::declarations;
pub use self::options::{CodeOptions, Engine, RunOptions};
pub use self::report::{ProgramEvent, Report};
pub use self::servers::Servers;
use crate::tools::Tools;

const NEEDED_BY: &str = "Code Mode";

/// Runs programs in a sandbox. It comes from `Sandbox::code_mode`.
#[derive(Clone, Debug)]
pub struct CodeMode {
    sandbox: Sandbox,
    options: CodeOptions,
}

impl CodeMode {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Processes, NEEDED_BY)?;
        Ok(Self { sandbox: sandbox.clone(), options: CodeOptions::new() })
    }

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
