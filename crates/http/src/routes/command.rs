//! What the routes that run programs share.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::text::Utf8Decoder;
use belljar::{Command, CommandOptions, Error, Pair, Result, signal_number, with};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Policy;

#[derive(Deserialize, JsonSchema)]
pub struct CommandFields {
    command: CommandLine,

    /// More variables. One whose value is null gets the server's.
    #[serde(default)]
    env: BTreeMap<String, Option<String>>,

    /// Give it a terminal. All that it prints is then stdout.
    terminal: Option<TerminalSize>,
}

/// Shell text, or a program and its arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected shell text, or a list of words")]
enum CommandLine {
    Shell(String),
    Words(#[schemars(length(min = 1))] Vec<String>),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// How a program's bytes are written in JSON.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// UTF-8, with what is not that replaced. It is the default.
    #[default]
    Text,
    /// Exactly, in base64.
    Base64,
}

/// A stream holds a few lines at a time, and JSON can take six bytes for one.
pub const LONGEST_PIECE: usize = 32 << 10;

/// Writes one stream's pieces, so that no character is split between two.
pub struct Pieces {
    encoding: Encoding,
    decoder: Utf8Decoder,
}

impl CommandFields {
    pub fn command(self, options: CommandOptions, policy: &Policy) -> Result<Command> {
        let mut command = match &self.command {
            CommandLine::Shell(text) => Command::shell(text),
            CommandLine::Words(words) => {
                let first = words.split_first();
                let (program, arguments) =
                    first.ok_or_else(|| Error::invalid("command is empty"))?;
                Command::new(program).args(arguments)
            }
        };
        if self.env.values().any(Option::is_none) {
            policy.judge("env", &self.env)?;
        }
        for (name, value) in self.env {
            let variable = Pair { name, value };
            command = command.env(&variable.name, variable.variable_value()?);
        }
        Ok(with(options.apply(command), self.terminal, |it, size| {
            it.terminal(size.rows, size.columns)
        }))
    }

    pub fn with_stdin(
        self,
        options: CommandOptions,
        stdin: bool,
        policy: &Policy,
    ) -> Result<Command> {
        self.command(options, policy)
            .map(|command| if stdin { command.open_stdin() } else { command })
    }
}

impl Encoding {
    pub fn read(self, input: Option<String>) -> Result<Option<Vec<u8>>> {
        let read = |text: String| match self {
            Self::Text => Ok(text.into_bytes()),
            Self::Base64 => {
                BASE64_STANDARD.decode(text).map_err(|_| Error::invalid("input is not base64"))
            }
        };
        input.map(read).transpose()
    }

    pub fn pieces(self) -> Pieces {
        Pieces { encoding: self, decoder: Utf8Decoder::default() }
    }
}

impl Pieces {
    pub fn push(&mut self, bytes: &[u8]) -> String {
        match self.encoding {
            Encoding::Text => self.decoder.push(bytes),
            Encoding::Base64 => BASE64_STANDARD.encode(bytes),
        }
    }

    /// How many bytes of an unfinished character have not been written yet.
    pub fn held(&self) -> u64 {
        self.decoder.held() as u64
    }

    pub fn finish(&mut self) -> String {
        self.decoder.finish()
    }
}

pub fn signal(name: &str) -> Result<i32> {
    let unknown = || Error::invalid("there is no such signal").with_hint("write SIGINT, INT or 2");
    signal_number(name).ok_or_else(unknown)
}
