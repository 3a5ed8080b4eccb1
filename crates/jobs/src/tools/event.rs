//! A call's event in its sandbox's record.

use std::time::Instant;

use belljar_sandbox::Sandbox;
use belljar_storage::events::What;
use belljar_wire::Result;
use serde_json::Value;

use super::ToolOutput;

/// The others may hold a file's text or a password.
const TELLING_ARGUMENTS: [&str; 5] = ["command", "pattern", "path", "name", "pid"];
/// More than the record keeps, so that it can still recognise a secret at the cut.
const LONGEST_SUBJECT: usize = 24 << 10;

/// Records the call when it is dropped, so a cancelled one is there too.
pub(super) struct CallEvent<'a> {
    sandbox: &'a Sandbox,
    tool: &'a str,
    subject: Option<String>,
    outcome: &'static str,
    error: Option<String>,
    process: Option<String>,
    began: Instant,
}

impl<'a> CallEvent<'a> {
    pub fn begin(sandbox: &'a Sandbox, tool: &'a str, arguments: &Value) -> Self {
        let subject = TELLING_ARGUMENTS.iter().find_map(|name| arguments.get(name)?.as_str());
        let subject = subject.map(|it| it[..it.floor_char_boundary(LONGEST_SUBJECT)].to_owned());
        let (outcome, began) = ("cancelled", Instant::now());
        Self { sandbox, tool, subject, outcome, error: None, process: None, began }
    }

    pub fn finish(mut self, result: &Result<ToolOutput>) {
        self.outcome = if result.as_ref().is_ok_and(|it| !it.is_error) { "ok" } else { "error" };
        match result {
            Ok(output) => self.process = output.structured["pid"].as_str().map(str::to_owned),
            // Its message could quote an argument.
            Err(error) => self.error = Some(error.code().to_string()),
        }
    }
}

impl Drop for CallEvent<'_> {
    fn drop(&mut self) {
        self.sandbox.note(What::Tool {
            tool: self.tool.to_owned(),
            subject: self.subject.take(),
            outcome: self.outcome.to_owned(),
            error: self.error.take(),
            duration_ms: self.began.elapsed().as_millis() as u64,
            process: self.process.take(),
        });
    }
}
