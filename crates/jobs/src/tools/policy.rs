use std::path::{Path, PathBuf};

use belljar_base::units::Size;
use belljar_wire::{Error, ErrorCode, Result};

use super::Tool;

const DEFAULT_TEXT_LIMIT: usize = 16_000;
/// Less would leave no room to say what was cut.
const LEAST_TEXT_LIMIT: usize = 1000;
const MOST_TEXT_LIMIT: usize = 16 << 20;

/// What a registry's callers may do. By default, everything, unasked and unrecorded.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Tool options", about = None, long_about = None)]
pub struct Policy {
    /// Offer only the tools named this way
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    enable: Vec<String>,

    /// Do not offer this tool
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    disable: Vec<String>,

    /// Ask the user before each call of this tool
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    approve: Vec<String>,

    /// Offer only the tools that change nothing
    #[arg(long)]
    read_only_tools: bool,

    /// Offer run_cell [default: where Jupyter is on PATH or in the workspace's .venv]
    #[arg(long)]
    interpreter: bool,

    /// Refuse to change a file that was not read first, or that has changed since
    #[arg(long)]
    pub(super) read_before_write: bool,

    /// Append one line of JSON for each call
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,

    /// The most characters that one call shows a model [default: 16000]
    #[arg(long, value_name = "N")]
    text_limit: Option<usize>,

    /// The most of each of a command's streams that a result keeps [default: 1M]
    #[arg(long, value_name = "SIZE")]
    pub(super) output_limit: Option<Size>,

    /// The largest file that edit_file and apply_patch change [default: 64M]
    #[arg(long, value_name = "SIZE")]
    pub(super) edit_limit: Option<Size>,
}

impl Policy {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers this tool, and none that is not enabled too.
    pub fn enable(mut self, tool: impl Into<String>) -> Self {
        self.enable.push(tool.into());
        self
    }

    /// Does not offer this tool.
    pub fn disable(mut self, tool: impl Into<String>) -> Self {
        self.disable.push(tool.into());
        self
    }

    /// Has the [approver](super::CallOptions::approver) decide on each call of this tool.
    pub fn approve(mut self, tool: impl Into<String>) -> Self {
        self.approve.push(tool.into());
        self
    }

    /// Whether to offer only the tools that are [read-only](super::Hints::read_only).
    pub fn read_only(self, read_only_tools: bool) -> Self {
        Self { read_only_tools, ..self }
    }

    /// Whether to offer `run_cell` even where the host's files show no Jupyter, as for an image.
    pub fn interpreter(self, interpreter: bool) -> Self {
        Self { interpreter, ..self }
    }

    /// Whether to refuse to change a file that was not read first, or that has changed since.
    pub fn read_before_write(self, read_before_write: bool) -> Self {
        Self { read_before_write, ..self }
    }

    /// Appends one line of JSON for each call to this host file.
    pub fn audit(self, file: impl Into<PathBuf>) -> Self {
        Self { audit: Some(file.into()), ..self }
    }

    /// The most characters of [text](super::ToolOutput::text); 16,000 by default.
    pub fn text_limit(self, characters: usize) -> Self {
        Self { text_limit: Some(characters), ..self }
    }

    /// How many bytes of each of a command's streams its structured content keeps; 1 MiB by default.
    pub fn output_limit(self, bytes: u64) -> Self {
        Self { output_limit: Some(Size(bytes)), ..self }
    }

    /// The largest file that `edit_file` and `apply_patch` change; 64 MiB by default.
    pub fn edit_limit(self, bytes: u64) -> Self {
        Self { edit_limit: Some(Size(bytes)), ..self }
    }

    /// Makes the audit file, if there is to be one, so that a sandbox can be kept from changing it.
    pub fn touch_audit_file(&self) -> Result<Option<&Path>> {
        self.open_audit().map(|_| self.audit.as_deref().filter(|path| path.is_file()))
    }

    pub(crate) fn named_tools(&self) -> impl Iterator<Item = &String> {
        self.enable.iter().chain(&self.disable).chain(&self.approve)
    }

    pub(super) fn open_audit(&self) -> Result<Option<super::audit::Audit>> {
        self.audit.as_deref().map(super::audit::Audit::open).transpose()
    }

    pub(super) fn most_characters(&self) -> usize {
        self.text_limit.unwrap_or(DEFAULT_TEXT_LIMIT)
    }

    pub(super) fn needs_approval(&self, tool: &Tool) -> bool {
        names(&self.approve, tool)
    }

    pub(super) fn allows(&self, tool: &Tool) -> Result<()> {
        let is_left_out = !self.enable.is_empty() && !names(&self.enable, tool);
        let guards_commands =
            self.disable.iter().chain(&self.approve).any(|name| name == "execute_command");
        let reason = if is_left_out || names(&self.disable, tool) {
            "is disabled"
        } else if self.read_only_tools && !tool.hints().read_only {
            "is disabled in read-only mode"
        } else if self.interpreter || names(&self.enable, tool) {
            return Ok(());
        } else if tool.has_kernel == Some(false) {
            "needs --interpreter, since no Jupyter was found on the host"
        } else if tool.has_kernel.is_some() && guards_commands && !self.needs_approval(tool) {
            "needs --interpreter, since it can do all that execute_command can"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::PermissionDenied, format!("the tool {} {reason}", tool.name())))
    }

    /// A misspelt name would otherwise leave its tool unguarded.
    pub(super) fn check(&self, tools: &[Tool]) -> Result<()> {
        if !(LEAST_TEXT_LIMIT..=MOST_TEXT_LIMIT).contains(&self.most_characters()) {
            let message =
                format!("--text-limit must be from {LEAST_TEXT_LIMIT} to {MOST_TEXT_LIMIT}");
            return Err(Error::invalid(message));
        }
        let lists =
            [("enable", &self.enable), ("disable", &self.disable), ("approve", &self.approve)];
        for (option, list) in lists {
            if let Some(name) = list.iter().find(|it| !tools.iter().any(|tool| tool.name() == *it))
            {
                let known: Vec<_> = tools.iter().map(Tool::name).collect();
                return Err(Error::invalid(format!("--{option} {name}: there is no such tool"))
                    .with_hint(format!("the tools are {}", known.join(", "))));
            }
        }
        Ok(())
    }
}

fn names(list: &[String], tool: &Tool) -> bool {
    list.iter().any(|name| name == tool.name())
}
