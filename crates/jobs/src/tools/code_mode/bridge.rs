//! Serves one running program: its calls, its logs and its end. Nothing that it sends is trusted.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use belljar_base::units::Size;
use belljar_sandbox::{Purpose, Room, Sandbox};
use belljar_wire::script::{Script, ScriptLimits};
use belljar_wire::{Call, Connection, Error, ErrorCode, Kind, Result, Writer};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::engine::{Runner, Stop, out_of_memory, too_large};
use super::functions::functions;
use super::logs::Logs;
use super::options::Observer;
use super::{CodeOptions, ProgramError, ProgramEvent, Report};
use crate::tools::{CallOptions, Tools};

/// The most bytes of JSON that one unit of a JavaScript string can become.
const WIDEST_CHARACTER: usize = 6;
/// For what surrounds a value, and for an error's name and message.
const LINE_MARGIN: usize = 1 << 20;

/// A line from the program.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message<'a> {
    Log(String),
    Call {
        id: u64,
        function: String,
        #[serde(borrow)]
        arguments: &'a RawValue,
    },
    Returned(#[serde(borrow)] &'a RawValue),
    Failed(ProgramError),
    OutOfMemory,
}

type Ending = Result<Value, ProgramError>;

pub(super) struct Bridge<'a> {
    limits: ScriptLimits,
    timeout: Duration,
    tools: &'a Tools,
    /// Each function's tool.
    allowed: HashMap<String, &'a str>,
    options: &'a CallOptions,
    observer: Option<&'a Observer>,
}

/// What outlasts a timeout.
struct Heard<'a> {
    logs: Logs<'a>,
    ending: Option<Ending>,
}

impl<'a> Bridge<'a> {
    pub fn new(
        code: &CodeOptions,
        tools: &'a Tools,
        options: &'a CallOptions,
        observer: Option<&'a Observer>,
    ) -> Self {
        let allowed = functions(tools).into_iter().map(|it| (it.name, it.tool.name())).collect();
        let (limits, timeout) = (code.limits(), code.time_allowed());
        Self { limits, timeout, tools, allowed, options, observer }
    }

    pub async fn run<R: Runner>(
        &self,
        mut engine: R,
        sandbox: &Sandbox,
        source: &str,
        cancelled: BoxFuture<'static, ()>,
    ) -> Result<Report> {
        let mut heard =
            Heard { logs: Logs::new(self.limits.log_bytes, self.observer), ending: None };
        let functions = self.allowed.keys().cloned().collect();
        let script = Script { source: source.to_owned(), functions, limits: self.limits };
        let call = Call::Script(R::request(script));
        let timed = async {
            // Starting a stopped sandbox is not the program's time.
            let ((), compiling) =
                sandbox.call(&call, Purpose::Work).await.map_err(Stop::Refused)?;
            let served = async {
                let running = engine.start(sandbox, compiling, self.limits).await?;
                self.serve(&mut engine, running, &mut heard).await
            };
            tokio::time::timeout(self.timeout, served).await.map_err(|_| self.timed_out())?
        };
        let served = tokio::select! {
            served = timed => served,
            () = cancelled => Err(ProgramError::new("CancelledError", "the program was cancelled").into()),
        };
        let ending = match (heard.ending, served) {
            (Some(ending), _) => ending,
            (None, Err(Stop::Refused(error))) => return Err(error),
            (None, Err(Stop::Failed(error))) => Err(error),
            (None, Ok(())) => Err(broke_protocol("no result")),
        };
        Ok(Report::new(ending, heard.logs.finish()))
    }

    async fn serve<R: Runner>(
        &self,
        engine: &mut R,
        running: Connection,
        heard: &mut Heard<'_>,
    ) -> Result<(), Stop> {
        let Connection { mut reader, writer } = running;
        // Written beside the reading, since the program may be writing too and not reading.
        let (replies, unsent) = mpsc::channel(self.limits.open_calls.min(u16::MAX.into()));
        let mut writing = pin!(write_replies(writer, unsent));
        let mut calls = FuturesUnordered::new();
        let (mut line, mut has_spoken) = (Vec::new(), false);
        let (mut room, mut largest) = (Room::empty(), 0);
        loop {
            // A value is held as text, parsed, and as text again.
            room.fit(3 * largest.max(line.len())).await.map_err(Stop::Refused)?;
            let frame = tokio::select! {
                biased;
                never = &mut writing => never,
                Some(reply) = calls.next(), if replies.capacity() > 0 => {
                    largest = largest.max(Vec::len(&reply));
                    let _ = replies.try_send(reply);
                    continue;
                }
                frame = reader.frame() => frame,
            };
            let bytes = match frame {
                Ok(frame) if frame.kind == Kind::End => continue,
                Ok(frame) if frame.kind == Kind::Data => frame.payload,
                Ok(frame) if frame.kind == Kind::Stderr => {
                    engine.overhear(frame.payload);
                    heard.logs.print(frame.payload);
                    continue;
                }
                end => {
                    let outcome = end.and_then(|frame| frame.message());
                    return Err(engine.explain(outcome, has_spoken, self.limits));
                }
            };
            has_spoken = true;
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                line.extend(piece);
                if line.len() > self.longest_line() {
                    return Err(broke_protocol("a line past every limit").into());
                }
                if line.ends_with(b"\n") {
                    if line.len() > 1 && heard.ending.is_none() {
                        calls.extend(self.hear(&line, heard)?);
                    }
                    line.clear();
                }
                if calls.len() > self.limits.open_calls {
                    return Err(broke_protocol("too many calls at once").into());
                }
            }
            if heard.ending.is_some() {
                calls.clear();
                if !R::PRINTS {
                    return Ok(());
                }
            }
        }
    }

    /// Acts on a line. For a call, it returns the work whose output is the reply.
    fn hear(
        &self,
        line: &[u8],
        heard: &mut Heard<'_>,
    ) -> Result<Option<BoxFuture<'_, Vec<u8>>>, ProgramError> {
        match serde_json::from_slice(line).map_err(broke_protocol)? {
            Message::Log(text) => heard.logs.push(text),
            Message::Call { id, function, arguments } => {
                let tool = *self.allowed.get(&function).ok_or_else(|| broke_protocol("no tool"))?;
                let arguments = self.value("the arguments", arguments);
                return Ok(Some(Box::pin(self.answer(id, tool, arguments))));
            }
            Message::Returned(value) => {
                let value = self.value("the result", value);
                heard.ending = Some(value.map_err(|error| too_large(error.message())));
            }
            Message::Failed(error) => heard.ending = Some(Err(self.with_advice(error))),
            Message::OutOfMemory => heard.ending = Some(Err(out_of_memory(self.limits))),
        }
        Ok(None)
    }

    async fn answer(&self, id: u64, tool: &str, arguments: Result<Value>) -> Vec<u8> {
        let replied = async {
            let arguments = arguments?;
            self.tell(ProgramEvent::Call { id, tool, arguments: &arguments });
            let options = self.options.clone().largest_value(self.limits.value_bytes);
            let output = self.tools.call(tool, arguments, options).await?;
            if output.is_error {
                return Err(Error::new(ErrorCode::IoError, output.text));
            }
            let json = output.structured.to_string();
            self.check_size("the result", &json)?;
            self.tell(ProgramEvent::Result { id, tool, value: &output.structured });
            Ok(format!("{{\"id\":{id},\"value\":{json}}}\n"))
        };
        let reply = replied.await.unwrap_or_else(|error| {
            self.tell(ProgramEvent::Failure { id, tool, error: &error });
            let is_named = error.message().split([' ', ':']).take(5).any(|word| word == tool);
            let message = if is_named { error.to_string() } else { format!("{tool}: {error}") };
            let error =
                json!({ "name": "ToolError", "message": message, "code": error.code(), "tool": tool });
            format!("{}\n", json!({ "id": id, "error": error }))
        });
        reply.into_bytes()
    }

    /// Models often call a tool by its own name.
    fn with_advice(&self, mut error: ProgramError) -> ProgramError {
        let missing = error.message.strip_suffix(" is not defined");
        let missing = missing.filter(|_| error.name == "ReferenceError");
        if let Some((function, _)) = self.allowed.iter().find(|(_, tool)| Some(**tool) == missing) {
            error.message += &format!("; in a program the tool is {function}");
        }
        error
    }

    fn value(&self, what: &str, json: &RawValue) -> Result<Value> {
        self.check_size(what, json.get())?;
        serde_json::from_str(json.get())
            .map_err(|cause| Error::invalid(format!("cannot read {what}: {cause}")))
    }

    fn check_size(&self, what: &str, json: &str) -> Result<()> {
        if json.len() <= self.limits.value_bytes {
            return Ok(());
        }
        let limit = Size(self.limits.value_bytes as u64);
        let message = format!("{} bytes in {what} are past the limit of {limit}", json.len());
        Err(Error::new(ErrorCode::LimitExceeded, message))
    }

    /// The program measures in units of UTF-16, so it can pass a limit in bytes unawares.
    fn longest_line(&self) -> usize {
        let log = self.limits.log_bytes.saturating_mul(WIDEST_CHARACTER);
        log.max(self.limits.value_bytes.saturating_mul(3)).saturating_add(LINE_MARGIN)
    }

    fn tell(&self, event: ProgramEvent<'_>) {
        self.observer.inspect(|observer| observer(event));
    }

    fn timed_out(&self) -> ProgramError {
        let message = format!("the program ran past {}", humantime::format_duration(self.timeout));
        ProgramError::new("TimeoutError", message).with_code(ErrorCode::Timeout)
    }
}

/// Never completes: if the program has gone, reading its stream says why.
async fn write_replies<T>(writer: Writer, mut unsent: mpsc::Receiver<Vec<u8>>) -> T {
    while let Some(reply) = unsent.recv().await {
        let _ = writer.data(Kind::Data, &reply).await;
    }
    std::future::pending().await
}

fn broke_protocol(what: impl std::fmt::Display) -> ProgramError {
    ProgramError::new("ProtocolError", format!("the program's engine sent a bad message: {what}"))
}
