//! Cells of code, and the contexts that keep their state.

use std::sync::Arc;

use belljar::interpreter::{
    Cell, CellEnd, CellError, CellEvent, ContextInfo, ContextOptions, Execution, RichResult,
};
use belljar::{Error, Sandbox};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Server;
use crate::api::{Answer, Api, Created, Failure, Item, Json, Lines};

pub fn add(api: &mut Api) {
    api.add("POST interpreter/run", "runCell", "Run a cell to its end", run);
    api.add("POST interpreter/stream", "streamCell", "Run a cell, and stream its output", stream);
    api.add("GET interpreter/contexts", "listContexts", "List the contexts", list);
    api.add("POST interpreter/contexts", "createContext", "Start a kernel of its own", create);
    api.add("DELETE interpreter/contexts/{id}", "removeContext", "End a context", remove);
    api.add(
        "POST interpreter/contexts/{id}/restart",
        "restartContext",
        "Drop a context's state",
        restart,
    );
    api.add(
        "POST interpreter/contexts/{id}/interrupt",
        "interruptContext",
        "Interrupt the cell that is running",
        interrupt,
    );
    api.reserve(2 << 20, &["listContexts"]);
}

#[derive(Serialize, JsonSchema)]
struct ContextList {
    /// Oldest first.
    contexts: Vec<ContextInfo>,
}

/// What a cell did.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CellLine {
    /// It printed this.
    Stdout { text: String },
    /// It printed this on stderr.
    Stderr { text: String },
    /// It displayed something, or its last expression has this value.
    Result(Box<RichResult>),
    /// It raised an error, or its kernel died.
    Exception(CellError),
    /// It has ended. This comes last.
    Ended(CellEnd),
    /// Its end is unknown. This comes last.
    Error { error: Error },
}

impl From<Error> for CellLine {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

async fn run(sandbox: Sandbox, Json(cell): Json<Cell>) -> Answer<Json<Execution>> {
    Ok(Json(sandbox.interpreter()?.run(cell).await.map_err(Failure::from_inside)?))
}

async fn stream(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(cell): Json<Cell>,
) -> Answer<Lines<CellLine>> {
    let mut running = sandbox.interpreter()?.start(cell).await.map_err(Failure::from_inside)?;
    Ok(Lines::of(server, async move |lines| {
        loop {
            let line = match running.next().await? {
                CellEvent::Stdout { text } => CellLine::Stdout { text },
                CellEvent::Stderr { text } => CellLine::Stderr { text },
                CellEvent::Result(result) => CellLine::Result(result),
                CellEvent::Exception(error) => CellLine::Exception(error),
                CellEvent::Ended(end) => return Ok(CellLine::Ended(end)),
                _ => continue,
            };
            lines.send(line).await?;
        }
    }))
}

async fn list(sandbox: Sandbox) -> Answer<Json<ContextList>> {
    Ok(Json(ContextList { contexts: sandbox.interpreter()?.contexts().await? }))
}

async fn create(
    sandbox: Sandbox,
    Json(options): Json<ContextOptions>,
) -> Answer<Created<ContextInfo>> {
    Ok(Created(sandbox.interpreter()?.create_context(options).await.map_err(Failure::from_inside)?))
}

async fn remove(sandbox: Sandbox, Item(id): Item) -> Answer<()> {
    Ok(sandbox.interpreter()?.remove(&id).await?)
}

async fn restart(sandbox: Sandbox, Item(id): Item) -> Answer<()> {
    Ok(sandbox.interpreter()?.restart(&id).await?)
}

async fn interrupt(sandbox: Sandbox, Item(id): Item) -> Answer<()> {
    Ok(sandbox.interpreter()?.interrupt(&id).await?)
}
