//! A piece of code, and its run.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use belljar_base::units::Time;
use belljar_sandbox::Sandbox;
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::context::{Context, Language, PATIENCE};
use super::link::{LONGEST_LINE, Link, Said};
use super::output::{CellEnd, CellError, CellEvent, CellStatus};

/// Code to run in a context.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cell {
    /// The value of its last expression is its main result.
    code: String,
    /// That of the context or, without one, Python.
    pub(super) language: Option<Language>,
    /// The context's id. By default it is the language's own, which is made when first used.
    pub(super) context: Option<String>,
    /// More variables, for this cell alone.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Interrupt it after this long, which includes its wait for earlier cells.
    timeout: Option<Time>,
}

/// A cell that has been started. Dropping it interrupts the cell.
pub struct RunningCell {
    link: Link,
    /// The last line, or what stands in for it.
    end: Option<CellEnd>,
}

impl Cell {
    /// Python, for the default context, without a timeout.
    pub fn new(code: impl Into<String>) -> Self {
        let env = BTreeMap::new();
        Self { code: code.into(), language: None, context: None, env, timeout: None }
    }

    /// What it is written in. Without a context, it runs in that language's default one.
    pub fn language(self, language: Language) -> Self {
        Self { language: Some(language), ..self }
    }

    /// The context to run in.
    pub fn context(self, id: impl Into<String>) -> Self {
        Self { context: Some(id.into()), ..self }
    }

    /// Sets an environment variable for this cell alone.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Interrupts it after this long, which includes its wait for earlier cells.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(Time(timeout)), ..self }
    }

    pub(super) fn request(&self) -> Result<String> {
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(Error::invalid(format!("{name:?} cannot be the name of a variable")));
            }
            if value.contains('\0') {
                return Err(Error::invalid(format!("the value of {name} has a NUL character")));
            }
        }
        let timeout = self.timeout.map(|time| time.0.as_secs_f64());
        let request =
            json!({ "action": "run", "code": self.code, "env": self.env, "timeout": timeout });
        Some(request.to_string())
            .filter(|request| request.len() < LONGEST_LINE)
            .ok_or_else(|| Error::new(ErrorCode::LimitExceeded, "the cell is larger than 16 MiB"))
    }
}

impl RunningCell {
    pub(super) async fn start(
        sandbox: &Sandbox,
        context: &Context,
        request: &str,
        cell: &Cell,
    ) -> Result<Self> {
        // The context keeps the time, but the cell can stop that process too.
        let timeout = cell.timeout.map(|time| time.0.saturating_add(PATIENCE));
        let purpose = ["run", &context.info.id];
        let link = Link::open(sandbox, &context.address, purpose, request, timeout).await?;
        Ok(Self { link, end: None })
    }

    /// The next piece of output, or the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<CellEvent> {
        let end = |status, execution_count, fresh, state_lost| {
            let (duration_ms, denied_hosts) = Default::default();
            CellEnd { status, execution_count, fresh, state_lost, duration_ms, denied_hosts }
        };
        let end = match &mut self.end {
            Some(end) => end,
            unknown => match self.link.next().await? {
                Some(Said::Stdout(text)) => return Ok(CellEvent::Stdout { text }),
                Some(Said::Stderr(text)) => return Ok(CellEvent::Stderr { text }),
                Some(Said::Result(result)) => return Ok(CellEvent::Result(result)),
                Some(Said::Exception(error)) => return Ok(CellEvent::Exception(error)),
                Some(Said::Ended { status, execution_count, fresh, state_lost }) => {
                    unknown.insert(end(status, execution_count, fresh, state_lost))
                }
                Some(_) => return Err(Error::protocol("an answer that is not a cell's")),
                None => {
                    *unknown = Some(end(CellStatus::Died, None, false, true));
                    let (name, value) = ("KernelDied".to_owned(), self.link.loss());
                    let traceback = format!("{name}: {value}");
                    return Ok(CellEvent::Exception(CellError { name, value, traceback }));
                }
            },
        };
        let outcome = self.link.finish().await?;
        (end.duration_ms, end.denied_hosts) = (outcome.duration_ms, outcome.denied_hosts);
        Ok(CellEvent::Ended(end.clone()))
    }
}

impl fmt::Debug for RunningCell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunningCell").field("end", &self.end).finish_non_exhaustive()
    }
}
