use std::time::Duration;

use belljar_base::units::Size;
use belljar_sandbox::{Command, CommandOptions};
use belljar_wire::{Error, ErrorCode, Restart, Result};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt};

const DEFAULT_GRACE: Duration = Duration::from_secs(5);
const LIMITS: [&str; 4] = ["cpu_time", "address_space", "file_size", "open_files"];
const LARGEST_INPUT: u64 = 16 << 20;

/// One execution of a worker: its id, its program and its input.
#[derive(Clone, Debug)]
pub struct WorkerSpec {
    pub(super) id: String,
    pub(super) command: Command,
    pub(super) input: Option<Vec<u8>>,
    input_limit: u64,
}

impl WorkerSpec {
    /// `command` runs in a private copy of the release, to which its own folder is relative. Its
    /// timeout covers all of its restarts, and its grace period is five seconds by default.
    pub fn new(id: impl Into<String>, mut command: Command) -> Self {
        let input = command.input.take();
        command.spec.input = belljar_wire::Input::Closed;
        command.spec.grace.get_or_insert(DEFAULT_GRACE);
        Self { id: id.into(), command, input, input_limit: LARGEST_INPUT }
    }

    /// What it reads on stdin, from the start at each restart.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// As [`input`](Self::input), but reads no further than the limit on its size.
    pub async fn input_from(self, source: impl AsyncRead + Unpin) -> Result<Self> {
        let (mut source, mut bytes) = (source.take(self.input_limit.saturating_add(1)), Vec::new());
        let read = source.read_to_end(&mut bytes).await;
        read.map_err(|cause| Error::os("read the input", cause))?;
        Ok(self.input(bytes))
    }

    /// The most bytes of input; 16 MiB by default.
    pub fn input_limit(self, bytes: u64) -> Self {
        Self { input_limit: bytes, ..self }
    }

    /// When the sandbox starts it again.
    pub fn restart(mut self, restart: Restart) -> Self {
        self.command.spec.restart = restart;
        self
    }

    /// Sets a limit that comes as text: `cpu_time`, `address_space`, `file_size` or `open_files`,
    /// with a value such as `30s`, `512M` or `64`.
    pub fn limit(mut self, name: &str, value: &str) -> Result<Self> {
        let wrong = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("{value:?} cannot be the {name} limit: {cause}"))
        };
        let key = name.replace('-', "_");
        if !LIMITS.contains(&&*key) {
            let error = Error::invalid(format!("a worker has no limit named {name:?}"));
            return Err(error.with_hint(
        "it has cpu_time, address_space, file_size and open_files; its sandbox has --memory, --cpus and --pids",
    ));
        }
        let written = value.parse::<u64>().map_or_else(|_| json!(value), |number| json!(number));
        let options: CommandOptions =
            serde_json::from_value(json!({ key: written })).map_err(|cause| wrong(&cause))?;
        self.command = options.apply(self.command);
        Ok(self)
    }

    pub(super) fn check(&self) -> Result<()> {
        super::check_id(&self.id)?;
        if self.input.as_ref().is_some_and(|input| input.len() as u64 > self.input_limit) {
            let message = format!("the input is larger than {}", Size(self.input_limit));
            let error = Error::new(ErrorCode::LimitExceeded, message);
            return Err(error.with_hint("deploy it as a file, or raise --input-limit"));
        }
        Ok(())
    }
}
