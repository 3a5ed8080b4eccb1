//! What a caller chooses: for all programs, and for one run.

use std::fmt;
use std::io::Read;
use std::time::Duration;

use belljar_base::units::{Size, Time};
use belljar_wire::script::ScriptLimits;
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProgramEvent;
use crate::tools::CallOptions;

const MEBIBYTE: u64 = 1 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Below this, Node cannot start.
const LEAST_MEMORY: u64 = 16 * MEBIBYTE;

pub(super) type Observer = dyn Fn(ProgramEvent<'_>) + Send + Sync;

/// What runs a program.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// Built in and quick to start; a program has only its tools
    #[default]
    #[value(name = "quickjs")]
    QuickJs,
    /// The sandbox's own Node, with its modules and packages
    Node,
}

/// The engine and the limits of programs.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Code Mode options", about = None, long_about = None)]
pub struct CodeOptions {
    /// What runs programs
    #[arg(long, value_enum, default_value_t)]
    pub(super) engine: Engine,

    /// End a program and cancel its calls after this long [default: 30s, or what the model asks for]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Time>,

    /// The most memory for a program [default: 256M]
    #[arg(long, value_name = "SIZE")]
    program_memory: Option<Size>,

    /// The largest program [default: 1M]
    #[arg(long, value_name = "SIZE")]
    source_limit: Option<Size>,

    /// How much of a program's logs is kept [default: 1M]
    #[arg(long, value_name = "SIZE")]
    console_limit: Option<Size>,

    /// The largest argument or result, as JSON [default: 16M]
    #[arg(long, value_name = "SIZE")]
    value_limit: Option<Size>,

    /// The most tool calls at once; the rest wait [default: 64]
    #[arg(long, value_name = "N")]
    concurrent_calls: Option<usize>,
}

impl CodeOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What runs programs; QuickJS by default.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// How long a program may take, its calls included; 30 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(Time(timeout)), ..self }
    }

    /// The most memory for a program; 256 MiB by default.
    pub fn program_memory(self, bytes: u64) -> Self {
        Self { program_memory: Some(Size(bytes)), ..self }
    }

    /// The largest program; 1 MiB by default.
    pub fn source_limit(self, bytes: u64) -> Self {
        Self { source_limit: Some(Size(bytes)), ..self }
    }

    /// How much of a program's logs is kept; 1 MiB by default.
    pub fn console_limit(self, bytes: u64) -> Self {
        Self { console_limit: Some(Size(bytes)), ..self }
    }

    /// The largest argument or result, as JSON; 16 MiB by default.
    pub fn value_limit(self, bytes: u64) -> Self {
        Self { value_limit: Some(Size(bytes)), ..self }
    }

    /// The most tool calls at once; 64 by default. The rest wait.
    pub fn concurrent_calls(self, count: usize) -> Self {
        Self { concurrent_calls: Some(count), ..self }
    }

    /// Reads a program's file, however it was saved, and stops at the limit.
    pub fn read_source(&self, name: &str, file: impl Read) -> Result<String> {
        let mut bytes = Vec::new();
        let read = file.take(self.source_bytes().saturating_add(1)).read_to_end(&mut bytes);
        self.check_source(read.map_err(|cause| Error::io("read", name, cause))?)?;
        belljar_base::text::decode(&bytes)
            .map_err(|line| Error::invalid(format!("{name}:{line}: this is not UTF-8")))
    }

    /// With the time that one call asks for. A timeout that is set is the most that it can have.
    pub(super) fn within(self, asked: Option<Duration>) -> Result<Self> {
        match (asked, self.timeout) {
            (Some(asked), Some(most)) if asked > most.0 => {
                Err(Error::invalid(format!("this server lets a program run for {most} at most"))
                    .with_hint("start long work with background: true"))
            }
            (Some(asked), _) => Ok(self.timeout(asked)),
            (None, _) => Ok(self),
        }
    }

    pub(super) fn has_timeout(&self) -> bool {
        self.timeout.is_some()
    }

    pub(super) fn time_allowed(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0)
    }

    pub(super) fn limits(&self) -> ScriptLimits {
        let bytes = |size: Option<Size>, mebibytes| {
            usize::try_from(size.map_or(mebibytes * MEBIBYTE, |size| size.0)).unwrap_or(usize::MAX)
        };
        ScriptLimits {
            memory_bytes: bytes(self.program_memory, 256),
            value_bytes: bytes(self.value_limit, 16),
            log_bytes: bytes(self.console_limit, 1),
            open_calls: self.concurrent_calls.unwrap_or(64),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.concurrent_calls == Some(0) {
            return Err(Error::invalid("--concurrent-calls must be at least 1"));
        }
        if self.program_memory.is_some_and(|size| size.0 < LEAST_MEMORY) {
            let least = Size(LEAST_MEMORY);
            return Err(Error::invalid(format!("--program-memory must be at least {least}")));
        }
        Ok(())
    }

    pub(super) fn check_source(&self, length: usize) -> Result<()> {
        if length as u64 <= self.source_bytes() {
            return Ok(());
        }
        let message = format!("the program is larger than {}", Size(self.source_bytes()));
        Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("see --source-limit"))
    }

    fn source_bytes(&self) -> u64 {
        self.source_limit.map_or(MEBIBYTE, |size| size.0)
    }
}

/// What the caller brings to one run.
#[derive(Default)]
pub struct RunOptions {
    pub(super) calls: CallOptions,
    pub(super) observer: Option<Box<Observer>>,
    pub(super) cancelled: Option<BoxFuture<'static, ()>>,
}

impl RunOptions {
    /// Nobody observes the program, and a tool that needs approval is refused.
    pub fn new() -> Self {
        Self::default()
    }

    /// The approver and the listener for each of the program's calls.
    pub fn calls(self, calls: CallOptions) -> Self {
        Self { calls: calls.paged(false), ..self }
    }

    /// Hears each log, call and result as it comes. It must not block.
    pub fn observe(self, observer: impl Fn(ProgramEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Ends the program when `cancelled` completes. The report keeps the logs so far.
    pub fn cancel_on(self, cancelled: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { cancelled: Some(Box::pin(cancelled)), ..self }
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunOptions").field("calls", &self.calls).finish_non_exhaustive()
    }
}
