//! Cells of code that run on Jupyter kernels inside a sandbox, and keep their state.
//!
//! A context is a background process that holds a kernel, so the sandbox's list of processes is the
//! list of contexts and the host stores nothing. Each request is a command that relays it there.

mod cell;
mod context;
mod execution;
mod link;
mod output;
mod programs;

use std::path::Path;

use belljar_sandbox::{Command, Exec, Processes, Sandbox};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use serde_json::json;

pub use self::cell::{Cell, RunningCell};
use self::context::Context;
pub use self::context::{ContextInfo, ContextOptions, Language};
pub use self::execution::Execution;
pub use self::output::{CellEnd, CellError, CellEvent, CellStatus, RichResult};

/// Runs cells in a sandbox's contexts. It comes from `Sandbox::interpreter`.
#[derive(Clone, Debug)]
pub struct Interpreter {
    sandbox: Sandbox,
    /// Has the environment that a new context starts in.
    surroundings: Command,
}

impl Interpreter {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Exec, "the interpreter")?;
        sandbox.require(Capability::Processes, "the interpreter")?;
        Ok(Self { sandbox: sandbox.clone(), surroundings: Command::new("sh") })
    }

    /// Has new contexts use the environments that are active in this process, as
    /// [`Exec::as_if_here`] has a command.
    pub async fn as_if_here(self, tell: impl Fn(String)) -> Result<Self> {
        let surroundings = self.surroundings.current_dir(".");
        let surroundings = Exec::of(&self.sandbox)?.as_if_here(surroundings, tell).await?;
        Ok(Self { surroundings, ..self })
    }

    /// Runs a cell to its end and keeps what it gives. Code that fails is no error: see
    /// [`Execution::error`]. Dropping the future interrupts the cell.
    pub async fn run(&self, cell: Cell) -> Result<Execution> {
        Execution::collect(self.start(cell).await?, |_| {}).await
    }

    /// Starts a cell whose output is streamed. It waits for the context's earlier cells.
    pub async fn start(&self, cell: Cell) -> Result<RunningCell> {
        let request = cell.request()?;
        let context = match &cell.context {
            Some(id) if Language::of_default_context(id).is_none() => self.find(id).await?,
            id => {
                let named = id.as_deref().and_then(Language::of_default_context);
                self.default_context(named.or(cell.language).unwrap_or_default()).await?
            }
        };
        let ContextInfo { id, language, .. } = &context.info;
        if let Some(other) = cell.language.filter(|it| it != language) {
            return Err(Error::invalid(format!("the context {id} runs {language}, not {other}")));
        }
        RunningCell::start(&self.sandbox, &context, &request, &cell).await
    }

    /// Makes a context, and waits until its kernel is ready.
    pub async fn create_context(&self, options: ContextOptions) -> Result<ContextInfo> {
        Ok(Box::pin(Context::create(&self.sandbox, &self.surroundings, options)).await?.info)
    }

    /// The contexts, oldest first. A stopped sandbox has none.
    pub async fn contexts(&self) -> Result<Vec<ContextInfo>> {
        Ok(Context::all(&self.sandbox).await?.into_iter().map(|it| it.info).collect())
    }

    /// Gives a context a new kernel, without the old one's state. A cell that is running ends.
    pub async fn restart(&self, id: &str) -> Result<()> {
        self.find(id).await?.ask(&self.sandbox, &json!({ "action": "restart" })).await
    }

    /// Interrupts the cell that a context is running, if there is one.
    pub async fn interrupt(&self, id: &str) -> Result<()> {
        self.find(id).await?.ask(&self.sandbox, &json!({ "action": "interrupt" })).await
    }

    /// Ends a context, and all that its cells started.
    pub async fn remove(&self, id: &str) -> Result<()> {
        Processes::of(&self.sandbox)?.kill(&self.find(id).await?.info.process).await.map(drop)
    }

    /// Whether the host's files show Jupyter where the sandbox would look, without starting it.
    pub(crate) fn seems_installed(sandbox: &Sandbox) -> bool {
        let record = sandbox.record();
        let has_jupyter = |programs: &Path| programs.join("jupyter-kernel").is_file();
        let search_path = record.caller.variables.get("PATH").map_or("", String::as_str);
        let is_on_host = !record.spec.is_remote() && record.spec.image.is_none();
        is_on_host
            && (record.spec.workspace.iter().map(|it| it.join(".venv/bin")))
                .chain(std::env::split_paths(search_path))
                .any(|programs| has_jupyter(&programs))
    }

    async fn find(&self, id: &str) -> Result<Context> {
        belljar_base::name::check("a context's id", id)?;
        let found = Context::all(&self.sandbox).await?.into_iter().find(|it| it.info.id == id);
        found.ok_or_else(|| {
            Error::new(ErrorCode::NotFound, format!("there is no context {id}"))
                .with_hint("a context has to be created, and ends when its sandbox stops")
        })
    }

    async fn default_context(&self, language: Language) -> Result<Context> {
        let id = language.to_string();
        match self.find(&id).await {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            found => return found,
        }
        let options = ContextOptions::new().id(&id);
        match Box::pin(Context::create(&self.sandbox, &self.surroundings, options)).await {
            Err(error) if error.code() == ErrorCode::AlreadyExists => self.find(&id).await,
            created => created,
        }
    }
}
