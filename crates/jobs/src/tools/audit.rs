//! One line of JSON for each call.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use belljar_base::locked;
use belljar_wire::{Error, Result};
use rustix::fs::OFlags;
use serde_json::{Map, Value, json};

use super::ToolOutput;
use super::shown::brief;

const LONGEST_TEXT: usize = 200;
const MOST_ARGUMENTS: usize = 20;

#[derive(Debug)]
pub(super) struct Audit {
    path: PathBuf,
    file: File,
    /// What a full disk, say, has kept from being written.
    unwritten: Mutex<Vec<u8>>,
}

/// Writes its line when it is dropped, so a cancelled call has one too.
pub(super) struct Entry<'a> {
    audit: &'a Audit,
    line: Value,
    started: Instant,
}

impl Audit {
    pub fn open(path: &Path) -> Result<Self> {
        // A workload could have left a link or a pipe under this name. `/dev/stderr` is both.
        let is_stream = path.parent().is_some_and(|it| it == "/dev" || it == "/dev/fd");
        let guards = if is_stream { OFlags::empty() } else { OFlags::NOFOLLOW | OFlags::NONBLOCK };
        let mut options = File::options();
        options.append(true).create(true).mode(0o600).custom_flags(guards.bits() as i32);
        let file = options.open(path).map_err(|cause| match path.is_symlink() && !is_stream {
            true => Error::invalid(format!("the audit file {} is a link", path.display()))
                .with_hint("name the file itself"),
            false => Error::io("open the audit file", path, cause),
        })?;
        Ok(Self { path: path.to_owned(), file, unwritten: Mutex::default() })
    }

    /// No call begins while an earlier one is unrecorded.
    pub fn begin(&self, tool: &str, arguments: &Value) -> Result<Entry<'_>> {
        self.append(&[]).map_err(|cause| Error::io("write the audit file", &self.path, cause))?;
        let line = json!({
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "tool": brief(tool, LONGEST_TEXT),
            "arguments": in_brief(arguments),
            "outcome": "cancelled",
        });
        Ok(Entry { audit: self, line, started: Instant::now() })
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut unwritten = locked(&self.unwritten);
        unwritten.extend(line);
        while !unwritten.is_empty() {
            let count = (&self.file).write(&unwritten)?;
            unwritten.drain(..count);
        }
        Ok(())
    }
}

impl Entry<'_> {
    pub fn finish(mut self, result: &Result<ToolOutput>) {
        match result {
            Ok(output) => {
                self.line["outcome"] = if output.is_error { "error" } else { "ok" }.into();
                for key in ["pid", "state", "exit_code"] {
                    if let Some(value) = output.structured.get(key).filter(|it| !it.is_null()) {
                        self.line[key] = shorten(value);
                    }
                }
            }
            Err(error) => {
                self.line["outcome"] = "error".into();
                let message = brief(error.message(), LONGEST_TEXT);
                self.line["error"] = json!({ "code": error.code(), "message": message });
            }
        }
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.line["duration_ms"] = (self.started.elapsed().as_millis() as u64).into();
        // The next call finds the failure.
        let _ = self.audit.append(format!("{}\n", self.line).as_bytes());
    }
}

fn in_brief(arguments: &Value) -> Value {
    let Some(fields) = arguments.as_object() else { return shorten(arguments) };
    let fields = fields.iter().take(MOST_ARGUMENTS);
    fields
        .map(|(name, value)| (brief(name, LONGEST_TEXT), shorten(value)))
        .collect::<Map<_, _>>()
        .into()
}

fn shorten(value: &Value) -> Value {
    match value {
        Value::String(text) => brief(text, LONGEST_TEXT).into(),
        other => match other.to_string() {
            text if text.len() > LONGEST_TEXT => brief(&text, LONGEST_TEXT).into(),
            _ => other.clone(),
        },
    }
}
