//! Making a context, and finding it again among the sandbox's processes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use belljar_base::{name, with};
use belljar_sandbox::{Command, Exec, LogOptions, Processes, Sandbox};
use belljar_wire::{Error, ErrorCode, ProcessInfo, Result, State, Stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::link::{Address, Link, Said};
use super::programs;

/// For a kernel to start, and for one that will not stop to be killed.
pub(super) const PATIENCE: Duration = Duration::from_secs(150);

/// What a context's cells are written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// On ipykernel.
    #[default]
    Python,
    /// On Deno's kernel, which takes TypeScript too.
    JavaScript,
}

/// How to make a context.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextOptions {
    /// A random one by default. `python` and `javascript` are those of the default contexts.
    id: Option<String>,
    /// Python by default.
    language: Option<Language>,
    /// The folder that its kernel starts in, relative to the workspace.
    cwd: Option<PathBuf>,
    /// More variables, for all of its cells.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

/// A kernel, with the state that its cells have built.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ContextInfo {
    /// Its id, unique in its sandbox.
    pub id: String,
    /// What its cells are written in.
    pub language: Language,
    /// The folder that its kernel starts in.
    pub cwd: String,
    /// The id of its background process, whose log has the kernel's own messages.
    pub process: String,
}

pub(super) struct Context {
    pub info: ContextInfo,
    pub address: Address,
}

/// What a context's process carries in its record.
#[derive(Serialize, Deserialize)]
struct Note {
    context: String,
    language: Language,
    place: Place,
    socket: String,
}

#[derive(Serialize, Deserialize)]
struct Place {
    python: String,
    cwd: String,
}

impl Language {
    pub(super) fn of_default_context(id: &str) -> Option<Self> {
        [Self::Python, Self::JavaScript].into_iter().find(|it| it.to_string() == id)
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "python" => Ok(Self::Python),
            "javascript" | "js" | "typescript" | "ts" => Ok(Self::JavaScript),
            _ => Err(Error::invalid(format!("the interpreter does not run {name:?}"))
                .with_hint("use python or javascript")),
        }
    }
}

impl ContextOptions {
    /// Python, in the workspace, with a random id.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its id. `python` and `javascript` are those of the default contexts.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// What its cells are written in.
    pub fn language(self, language: Language) -> Self {
        Self { language: Some(language), ..self }
    }

    /// The folder that its kernel starts in, relative to the workspace.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sets an environment variable for all of its cells.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }
}

impl Context {
    pub async fn all(sandbox: &Sandbox) -> Result<Vec<Self>> {
        Ok(Processes::running(sandbox).await?.iter().filter_map(Self::of).collect())
    }

    pub async fn create(
        sandbox: &Sandbox,
        surroundings: &Command,
        ContextOptions { id, language, cwd, env }: ContextOptions,
    ) -> Result<Self> {
        let id = id.map_or_else(|| name::random("context"), Ok)?;
        name::check("a context's id", &id)?;
        let reserved = Language::of_default_context(&id);
        let language = language.or(reserved).unwrap_or_default();
        if reserved.is_some_and(|it| it != language) {
            return Err(Error::invalid(format!("the context {id} cannot run {language}")));
        }
        let surroundings = with(surroundings.clone(), cwd, Command::current_dir);
        let surroundings = env.iter().fold(surroundings, |it, (name, value)| it.env(name, value));
        let place = Place::find(sandbox, &surroundings, language).await?;

        let note = Note { context: id, language, place, socket: name::random("belljar")? };
        let (python, language) = (&note.place.python, language.to_string());
        let mut command = programs::context(&surroundings, python, &language, &note.socket);
        let processes = Processes::of(sandbox)?;
        let process = next_process_id(&note.context, &processes.list().await?)?;
        (command.spec.id, command.spec.note) =
            (Some(process.clone()), Some(json!(note).to_string()));
        (command.spec.must_start, command.spec.lets_sandbox_idle) = (true, true);
        processes.spawn(command).await.map_err(|error| match error.code() {
            ErrorCode::AlreadyExists => taken(&note.context),
            _ => error,
        })?;

        let context = Self::new(note, process);
        let (process, start) = (&context.info.process, json!({ "action": "start" }));
        let error = tokio::select! {
            started = context.ask(sandbox, &start) => started.err(),
            _ = processes.wait(process) => {
                Some(Error::new(ErrorCode::LaunchFailed, "the kernel did not start"))
            }
        };
        let Some(error) = error else { return Ok(context) };
        let _ = processes.kill(process).await;
        let said = last_words(&processes, process).await.unwrap_or_default();
        Err(error.with_command("kernel", None, &said))
    }

    /// For a request whose only answer is that it is done.
    pub async fn ask(&self, sandbox: &Sandbox, request: &Value) -> Result<()> {
        let purpose = [request["action"].as_str().unwrap_or_default(), &self.info.id];
        let request = request.to_string();
        let mut link =
            Link::open(sandbox, &self.address, purpose, &request, Some(PATIENCE)).await?;
        match link.next().await? {
            Some(Said::Done) => link.finish().await.map(drop),
            Some(_) => Err(Error::protocol("a cell's output where no cell runs")),
            None => Err(Error::new(ErrorCode::Conflict, link.loss())),
        }
    }

    fn of(process: &ProcessInfo) -> Option<Self> {
        let note = serde_json::from_str(process.note.as_deref()?).ok()?;
        (!process.outcome.has_ended()).then(|| Self::new(note, process.id.clone()))
    }

    fn new(Note { context: id, language, place, socket }: Note, process: String) -> Self {
        Self {
            info: ContextInfo { id, language, cwd: place.cwd, process },
            address: Address { python: place.python, socket },
        }
    }
}

impl Place {
    async fn find(sandbox: &Sandbox, surroundings: &Command, language: Language) -> Result<Self> {
        let probe = programs::probe(surroundings, &sandbox.workspace(), &language.to_string());
        let output = Exec::of(sandbox)?.run(probe.timeout(PATIENCE).output_limit(64 << 10)).await?;
        if output.outcome.state != State::Exited {
            let message = format!("the search for a kernel ended as {}", output.outcome.state);
            return Err(Error::new(ErrorCode::LaunchFailed, message));
        }
        // A `sitecustomize` may print before it.
        let last_line = output.stdout.trim_ascii().rsplit(|byte| *byte == b'\n').next();
        serde_json::from_slice(last_line.unwrap_or_default()).map_err(|_| {
            let packages = match language {
                Language::Python => "ipykernel",
                Language::JavaScript => "deno jupyter-client",
            };
            Error::new(ErrorCode::NotFound, format!("the sandbox has no {language} kernel"))
                .with_hint(format!(
                    "`pip install {packages}` in the workspace's .venv, or for the sandbox's python3"
                ))
        })
    }
}

/// Callers at the same time come to the same id, which the guest gives to only one of them.
fn next_process_id(context: &str, processes: &[ProcessInfo]) -> Result<String> {
    if processes.iter().filter_map(Context::of).any(|it| it.info.id == context) {
        return Err(taken(context));
    }
    let prefix = format!("kernel.{context}.");
    let numbers =
        processes.iter().filter_map(|it| it.id.strip_prefix(&prefix)?.parse::<u32>().ok());
    Ok(format!("{prefix}{}", numbers.max().map_or(1, |last| u64::from(last) + 1)))
}

fn taken(context: &str) -> Error {
    Error::new(ErrorCode::AlreadyExists, format!("there is a context {context} already"))
}

async fn last_words(processes: &Processes, id: &str) -> Result<String> {
    let mut logs = processes.logs(id, LogOptions::new().stream(Stream::Stderr).tail(20)).await?;
    let chunk = logs.next().await?.map(|chunk| chunk.bytes).unwrap_or_default();
    Ok(String::from_utf8_lossy(&chunk).into_owned())
}
