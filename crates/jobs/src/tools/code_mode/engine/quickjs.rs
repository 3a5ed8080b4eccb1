//! The guest's own engine, which runs in the helper that compiled the program.

use belljar_sandbox::Sandbox;
use belljar_wire::script::{Script, ScriptCall, ScriptLimits};
use belljar_wire::{Connection, Error, Outcome, Result};

use super::{Runner, Stop, compiled, lost, memory_error, was_killed};

pub(in crate::tools::code_mode) struct QuickJs;

impl Runner for QuickJs {
    const PRINTS: bool = false;

    fn request(script: Script) -> ScriptCall {
        ScriptCall::Run(script)
    }

    async fn start(
        &self,
        _sandbox: &Sandbox,
        mut compiling: Connection,
        _limits: ScriptLimits,
    ) -> Result<Connection, Stop> {
        compiled::<()>(&mut compiling).await?;
        Ok(compiling)
    }

    fn explain(&self, end: Result<Outcome>, _has_spoken: bool, _limits: ScriptLimits) -> Stop {
        let error = end.err().unwrap_or_else(|| Error::protocol("an outcome in place of a result"));
        Stop::Failed(match was_killed(&error) {
            true => memory_error("the program was killed: the sandbox is probably out of memory"),
            false => lost(&error),
        })
    }
}
