//! The two ways to run a program. Each gives a stream whose data frames carry the program's lines.

mod node;
mod quickjs;

use belljar_base::units::Size;
use belljar_sandbox::Sandbox;
use belljar_wire::script::{Script, ScriptCall, ScriptLimits};
use belljar_wire::{Connection, Error, ErrorCode, Outcome, Result};
use serde::de::DeserializeOwned;

pub(super) use self::node::Node;
pub(super) use self::quickjs::QuickJs;
use super::ProgramError;

/// Why a program has no result.
pub(super) enum Stop {
    Failed(ProgramError),
    /// It could not be run at all.
    Refused(Error),
}

pub(super) trait Runner: Send {
    /// Whether a program can print past its console, so that output may follow its result.
    const PRINTS: bool;

    /// The call that compiles the program.
    fn request(script: Script) -> ScriptCall;

    /// Turns the stream of that call into the stream of the running program.
    fn start(
        &self,
        sandbox: &Sandbox,
        compiling: Connection,
        limits: ScriptLimits,
    ) -> impl Future<Output = Result<Connection, Stop>> + Send;

    /// Notes what the program's process printed.
    fn overhear(&mut self, _printed: &[u8]) {}

    /// Explains a process that ended without a result. `has_spoken`: it had sent something.
    fn explain(&self, end: Result<Outcome>, has_spoken: bool, limits: ScriptLimits) -> Stop;
}

impl From<ProgramError> for Stop {
    fn from(error: ProgramError) -> Self {
        Self::Failed(error)
    }
}

async fn compiled<T: DeserializeOwned>(compiling: &mut Connection) -> Result<T, ProgramError> {
    match compiling.receive().await {
        Ok(compiled) => compiled,
        Err(error) if was_killed(&error) => {
            Err(too_large("the source is nested too deeply, or needs too much memory, to compile"))
        }
        Err(error) => Err(lost(&error)),
    }
}

/// The guest reports a helper's death this way.
fn was_killed(error: &Error) -> bool {
    error.code() == ErrorCode::LimitExceeded
}

fn lost(error: &Error) -> ProgramError {
    ProgramError::new("SandboxError", error.to_string()).with_code(error.code())
}

pub(super) fn too_large(message: impl Into<String>) -> ProgramError {
    ProgramError::new("RangeError", message).with_code(ErrorCode::LimitExceeded)
}

pub(super) fn out_of_memory(limits: ScriptLimits) -> ProgramError {
    let limit = Size(limits.memory_bytes as u64);
    memory_error(format!("the program needed more than its {limit} of memory"))
}

fn memory_error(message: impl Into<String>) -> ProgramError {
    ProgramError::new("MemoryError", message).with_code(ErrorCode::LimitExceeded)
}
