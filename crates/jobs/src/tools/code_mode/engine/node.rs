//! The sandbox's own Node, run as a command.

use std::time::Duration;

use belljar_sandbox::{Command, Purpose, Sandbox};
use belljar_wire::script::{Script, ScriptCall, ScriptLimits};
use belljar_wire::{Call, Connection, Error, ErrorCode, Kind, Limit, Outcome, Result};

use super::{Runner, Stop, compiled, lost, memory_error, out_of_memory};
use crate::tools::code_mode::ProgramError;

/// Node cannot move its own descriptors, so a shell gives it the command's stdin and stdout as 3
/// and 4. Whatever it or its children print then goes to stderr. The heap's limit leaves buffers
/// out; the limit on data does not.
const LAUNCH: &str = r#"ulimit -c 0; ulimit -d "$1" 2>/dev/null; shift
exec node "$@" 3<&0 4>&1 </dev/null >&2"#;
/// Reads the bundle, whose length is its argument, and no further.
const LOADER: &str = "{ const text = Buffer.alloc(+process.argv.pop()); let at = 0; \
    while (at < text.length) at += fs.readSync(3, text, at, text.length - at) || process.exit(1); \
    (0, eval)(String(text)) }";
/// Node's own data: its threads' stacks, its code and its young generation.
const OVERHEAD_BYTES: usize = 256 << 20;
const NOT_FOUND: i32 = 127;
const LAST_WORDS_BYTES: usize = 16 << 10;
const MEMORY_COMPLAINTS: [&str; 4] =
    ["out of memory", "bad_alloc", "invalid size error", "Fatal process OOM"];

#[derive(Default)]
pub(in crate::tools::code_mode) struct Node {
    last_words: Vec<u8>,
}

impl Runner for Node {
    const PRINTS: bool = true;

    fn request(script: Script) -> ScriptCall {
        ScriptCall::BundleForNode(script)
    }

    async fn start(
        &self,
        sandbox: &Sandbox,
        mut compiling: Connection,
        limits: ScriptLimits,
    ) -> Result<Connection, Stop> {
        let bundle: String = compiled(&mut compiling).await?;
        let data_kibibytes = limits.memory_bytes.saturating_add(OVERHEAD_BYTES) >> 10;
        let command = Command::new("/bin/sh")
            .args(["-c", LAUNCH, "sh", &data_kibibytes.to_string()])
            .arg(format!("--max-old-space-size={}", limits.memory_bytes >> 20))
            .args(["-e", LOADER, &bundle.len().to_string()])
            .grace(Duration::ZERO)
            .open_stdin();
        let call = Call::Run(command.spec);
        let (_id, running) =
            sandbox.call::<String>(&call, Purpose::Running).await.map_err(Stop::Refused)?;
        // If Node is not there to read it, the command's end says so.
        let _ = running.writer.data(Kind::Data, bundle.as_bytes()).await;
        Ok(running)
    }

    fn overhear(&mut self, printed: &[u8]) {
        self.last_words.extend(printed);
        self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS_BYTES));
    }

    fn explain(&self, end: Result<Outcome>, has_spoken: bool, limits: ScriptLimits) -> Stop {
        let outcome = match end {
            Ok(outcome) => outcome,
            Err(error) => return lost(&error).into(),
        };
        let last_words = String::from_utf8_lossy(&self.last_words);
        let has_complained = MEMORY_COMPLAINTS.iter().any(|words| last_words.contains(words));
        let cause = match (&outcome.signal, outcome.exit_code) {
            _ if outcome.limit == Some(Limit::Memory) => {
                return memory_error("the sandbox is out of memory").into();
            }
            _ if outcome.state == belljar_wire::State::Cancelled => {
                return lost(&Error::new(ErrorCode::SandboxStopped, "Node was stopped")).into();
            }
            (Some(_), _) if has_complained => return out_of_memory(limits).into(),
            (Some(signal), _) => format!("was ended by {signal}"),
            (_, code) => format!("exited with {}", code.unwrap_or_default()),
        };
        if has_spoken {
            let message = format!("Node {cause} before the program returned");
            return ProgramError::new("ExitError", message).into();
        }
        Stop::Refused(match outcome.exit_code {
            Some(NOT_FOUND) => {
                Error::new(ErrorCode::NotFound, "the sandbox has no node on its PATH")
                    .with_hint("install Node there, or use --engine quickjs")
            }
            code => Error::new(ErrorCode::LaunchFailed, format!("Node {cause} as it started"))
                .with_command("node", code, &last_words),
        })
    }
}
