//! Code Mode, with the sandbox's tools and with tools that live in the client.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use belljar::code_mode::{
    CodeMode, CodeOptions, Engine, ProgramEvent, Report, RunOptions, declarations,
};
use belljar::tools::{Tool, ToolOutput, Tools};
use belljar::units::{Size, Time};
use belljar::{Error, ErrorCode, Result, Sandbox, with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::yes;
use crate::Server;
use crate::api::{Answer, Api, Incoming, Json, Socket, Upgrade, Upgraded};
use crate::server::served::Served;

const MOST_TOOLS: usize = 4096;
const MOST_CALLS: usize = 1024;

pub fn add(api: &mut Api) {
    api.add("POST code", "runCode", "Run a program with the sandbox's tools", run);
    api.add("GET code", "openCodeSocket", "Run programs in turn, with the client's tools", open);
    api.add("POST code/declarations", "declareTools", "Get the functions' types", declare);
}

#[derive(Deserialize, JsonSchema)]
struct ProgramFields {
    /// TypeScript: the body of an async function.
    code: String,
    engine: Option<Engine>,
    /// End it and cancel its calls after this long.
    timeout: Option<Time>,
    /// The most memory for it.
    program_memory: Option<Size>,
    /// The largest program.
    source_limit: Option<Size>,
    /// How much of its logs is kept.
    console_limit: Option<Size>,
    /// The largest argument or result, as JSON.
    value_limit: Option<Size>,
    /// The most calls at once; the rest wait.
    #[schemars(range(min = 1, max = MOST_CALLS))]
    concurrent_calls: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CodeRequest {
    #[serde(flatten)]
    program: ProgramFields,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeclarationsRequest {
    #[serde(flatten)]
    offer: Offer,
}

#[derive(Deserialize, JsonSchema)]
struct Offer {
    /// The client's own tools.
    #[serde(default)]
    tools: Vec<ClientTool>,
    /// Whether the program has the sandbox's tools too.
    #[serde(default = "yes")]
    sandbox_tools: bool,
}

/// A tool that lives in the client. A program calls it as `external_NAME`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ClientTool {
    name: String,
    #[serde(default)]
    description: String,
    /// A JSON Schema that its arguments are checked against.
    input_schema: Option<Value>,
    /// A JSON Schema of its result, for the declarations.
    output_schema: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
struct Declarations {
    /// TypeScript.
    declarations: String,
}

/// What a client says on a Code Mode socket.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum CodeMessage {
    /// Starts a program, once the last has ended.
    Start {
        #[serde(flatten)]
        program: ProgramFields,
        #[serde(flatten)]
        offer: Offer,
    },
    /// Answers a call.
    Result {
        id: u64,
        #[serde(default)]
        value: Value,
    },
    /// Answers a call with an error that the program can catch.
    Failure { id: u64, message: String },
    /// Ends the program. Its report keeps the logs so far.
    Cancel,
}

/// What a program did.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CodeEvent {
    /// It logged something.
    Log { text: String },
    /// It called one of the client's tools. No other call on the socket has this id.
    Call { id: u64, tool: String, arguments: Value },
    /// It has ended, and its open calls need no answer. This comes last.
    Ended(Report),
    /// It could not be run. This comes last.
    Error { error: Error },
}

/// What a running program has for the client. Its limits bound how much of this can wait.
enum Outgoing {
    Log(String),
    Call { tool: String, arguments: Value, reply: oneshot::Sender<Result<Value>> },
}

struct Conversation {
    socket: Socket<CodeMessage, CodeEvent>,
    last_call: u64,
}

impl From<Error> for CodeEvent {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

impl ProgramFields {
    fn code_mode(&self, server: &Server, sandbox: &Sandbox) -> Result<CodeMode> {
        if self.concurrent_calls.is_some_and(|count| count > MOST_CALLS) {
            return Err(Error::invalid(format!("concurrent_calls must be at most {MOST_CALLS}")));
        }
        let buffer = |name, size: Option<Size>| {
            size.map(|size| server.policy.judge_buffer(name, size.0)).transpose()
        };
        let mut options = with(server.tools.code.clone(), self.engine, CodeOptions::engine);
        options = with(options, self.timeout, |it, time| it.timeout(time.0));
        options = with(options, self.program_memory, |it, size| it.program_memory(size.0));
        options = with(options, self.source_limit, |it, size| it.source_limit(size.0));
        options =
            with(options, buffer("console_limit", self.console_limit)?, CodeOptions::console_limit);
        options = with(options, buffer("value_limit", self.value_limit)?, CodeOptions::value_limit);
        options = with(options, self.concurrent_calls, CodeOptions::concurrent_calls);
        Ok(sandbox.code_mode()?.with_options(options))
    }
}

impl Offer {
    async fn tools(
        self,
        server: &Server,
        served: &Served,
        client: &mpsc::UnboundedSender<Outgoing>,
    ) -> Result<Tools> {
        if self.tools.len() > MOST_TOOLS {
            let message = format!("a program can have at most {MOST_TOOLS} of the client's tools");
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        let mut tools =
            if self.sandbox_tools { served.tools(server).await?.clone() } else { Tools::new() };
        self.tools.into_iter().try_for_each(|tool| tools.add(tool.calling(client.clone())))?;
        Ok(tools)
    }
}

impl ClientTool {
    fn calling(self, client: mpsc::UnboundedSender<Outgoing>) -> Tool {
        let name = self.name.clone();
        let call = move |arguments, _| {
            let (reply, answer) = oneshot::channel();
            let _ = client.send(Outgoing::Call { tool: name.clone(), arguments, reply });
            async move {
                let value = answer.await.map_err(|_| Error::invalid("the client has gone"))??;
                Ok(ToolOutput::new("", value))
            }
        };
        let schema = self.input_schema.unwrap_or(Value::Bool(true));
        let tool = Tool::new(self.name, self.description, schema, call);
        with(tool, self.output_schema, Tool::with_output_schema)
    }
}

async fn run(
    server: Arc<Server>,
    served: Arc<Served>,
    Json(CodeRequest { program }): Json<CodeRequest>,
) -> Answer<Json<Report>> {
    let code_mode = program.code_mode(&server, &served.sandbox)?;
    Ok(Json(code_mode.run(&program.code, served.tools(&server).await?, RunOptions::new()).await?))
}

async fn declare(
    server: Arc<Server>,
    served: Arc<Served>,
    Json(DeclarationsRequest { offer }): Json<DeclarationsRequest>,
) -> Answer<Json<Declarations>> {
    let tools = offer.tools(&server, &served, &mpsc::unbounded_channel().0).await?;
    Ok(Json(Declarations { declarations: declarations(&tools) }))
}

async fn open(
    server: Arc<Server>,
    sandbox: Sandbox,
    upgrade: Upgrade<CodeMessage, CodeEvent>,
) -> Answer<Upgraded> {
    let name = sandbox.name().to_owned();
    Ok(upgrade.accept(async move |socket| {
        let mut conversation = Conversation { socket, last_call: 0 };
        loop {
            if let Err(reason) = conversation.take_a_turn(&server, &name).await {
                return (conversation.socket, reason);
            }
        }
    }))
}

impl Conversation {
    /// An error is the socket's end. One that is only a program's is sent.
    async fn take_a_turn(&mut self, server: &Server, name: &str) -> Result<()> {
        let message = server.life.while_serving(self.socket.receive()).await?;
        let Incoming::Message(CodeMessage::Start { program, offer }) = message else {
            return Ok(());
        };
        let (client, outgoing) = mpsc::unbounded_channel();
        let (cancel, cancelled) = oneshot::channel();
        let running = async move {
            let served = server.served(name)?;
            let code_mode = program.code_mode(server, &served.sandbox)?;
            let tools = offer.tools(server, &served, &client).await?;
            let options = RunOptions::new().cancel_on(async { drop(cancelled.await) });
            let options = options.observe(move |event| {
                if let ProgramEvent::Log { text, .. } = event {
                    let _ = client.send(Outgoing::Log(text.to_owned()));
                }
            });
            let account = server.budget.admit(0).await?;
            account.scope(code_mode.run(&program.code, &tools, options)).await
        };
        let last = server.life.until_end(Box::pin(self.attend(running, outgoing, cancel))).await?;
        self.socket.send(last).await
    }

    /// Dropping `cancel` cancels the program.
    async fn attend(
        &mut self,
        running: impl Future<Output = Result<Report>>,
        mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
        cancel: oneshot::Sender<()>,
    ) -> Result<CodeEvent> {
        let (mut running, mut cancel, mut open_calls) =
            (pin!(running), Some(cancel), HashMap::new());
        let ended = loop {
            let message = tokio::select! {
                ended = &mut running => break ended,
                message = self.socket.receive() => message?,
                Some(next) = outgoing.recv() => {
                    let event = match next {
                        Outgoing::Log(text) => CodeEvent::Log { text },
                        Outgoing::Call { tool, arguments, reply } => {
                            self.last_call += 1;
                            open_calls.insert(self.last_call, reply);
                            CodeEvent::Call { id: self.last_call, tool, arguments }
                        }
                    };
                    self.socket.send(event).await?;
                    continue;
                }
            };
            let (id, answer) = match message {
                Incoming::Message(CodeMessage::Result { id, value }) => (id, Ok(value)),
                Incoming::Message(CodeMessage::Failure { id, message }) => {
                    (id, Err(Error::new(ErrorCode::IoError, message)))
                }
                Incoming::Message(CodeMessage::Cancel) => {
                    drop(cancel.take());
                    continue;
                }
                _ => {
                    return Err(Error::invalid(
                        "only results and cancel can come during a program",
                    ));
                }
            };
            open_calls.remove(&id).map(|reply| reply.send(answer));
        };
        while let Ok(next) = outgoing.try_recv() {
            if let Outgoing::Log(text) = next {
                self.socket.send(CodeEvent::Log { text }).await?;
            }
        }
        Ok(ended.map_or_else(CodeEvent::from, CodeEvent::Ended))
    }
}
