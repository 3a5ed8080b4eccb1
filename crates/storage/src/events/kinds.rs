//! What a sandbox's record can say.

use std::fmt;

use belljar_wire::activity::{Began, Ended, StopCause};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Lane};

/// One entry in a sandbox's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SandboxEvent")]
#[non_exhaustive]
pub struct Event {
    /// When it happened, in RFC 3339 and UTC.
    pub time: String,
    /// Whose it is, in the record of all sandboxes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub what: What,
    /// A later read can go on after this.
    #[serde(default)]
    #[schemars(with = "String", !default)]
    pub cursor: Cursor,
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum What {
    /// The sandbox is being started.
    Started { cause: StartCause },
    /// The sandbox has stopped.
    Stopped {
        cause: StopCause,
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// Its processes are held still.
    Paused,
    /// Its processes go on.
    Resumed,
    /// The sandbox has been removed.
    Removed,
    /// A command has been started.
    Command(Began),
    /// A command has ended.
    Exit(Ended),
    /// An agent's tool was called.
    Tool {
        tool: String,
        /// The command, path or pattern that it was given. No other argument is recorded.
        #[serde(skip_serializing_if = "Option::is_none")]
        subject: Option<String>,
        /// `ok`, `error` or `cancelled`.
        outcome: String,
        /// The code of the error that kept it from running.
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        duration_ms: u64,
        /// The process that it started or asked about.
        #[serde(skip_serializing_if = "Option::is_none")]
        process: Option<String>,
    },
    /// A program connected to an allowed host.
    Connection {
        host: String,
        port: u16,
        /// What allows it.
        rule: String,
    },
    /// An allowed host could not be reached.
    ConnectionFailed { error: String },
    /// A program was refused a host or a request.
    Denied {
        /// With its port, unless that is 80 or 443.
        host: String,
        reason: DenialReason,
        /// The method and path, where a rule for those refused it.
        #[serde(skip_serializing_if = "Option::is_none")]
        request: Option<String>,
        /// Whether it is one of the hosts whose denials are not announced.
        quiet: bool,
    },
    /// A connection waits for the user to allow or deny its host.
    Asked { host: String, timeout_ms: u64 },
    /// The user allowed hosts.
    HostsAllowed { hosts: Vec<String> },
    /// The user denied hosts.
    HostsDenied { hosts: Vec<String> },
    /// Held changes were written to the host.
    Applied { paths: Vec<String> },
    /// Held changes were thrown away.
    Discarded { paths: Vec<String> },
    /// The host's changes were brought in.
    Synced { paths: Vec<String> },
    /// Changes to the host's files were taken back.
    Undone { paths: Vec<String> },
    /// Its files were saved.
    Checkpointed { checkpoint: String },
    /// Its files were put back.
    Restored { checkpoint: String },
    /// Events are missing here: they came too fast, or the cursor is older than the record.
    Gap {
        /// How many, if that is known.
        #[serde(skip_serializing_if = "Option::is_none")]
        events: Option<u64>,
    },
}

/// Why a sandbox was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StartCause {
    /// It is new.
    Created,
    /// Someone asked for it.
    Requested,
    /// A command or a call on its files needed it.
    Work,
    /// A client connected to a published port.
    Port,
    /// Belljar had stopped it to read or replace its files.
    Maintenance,
}

/// Why a host or a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DenialReason {
    /// No rule names the host.
    HostNotAllowed,
    /// The host is allowed on other ports only.
    PortNotAllowed,
    /// No rule for the host has this method and path.
    RequestNotAllowed,
    /// The name leads to an address that its rule may not lead to.
    PrivateAddress,
    /// TLS to an allowed host named this one.
    ServerName,
    /// The user denied it.
    UserDenied,
    /// Nobody answered in time.
    Unanswered,
}

impl What {
    /// Whether it goes into the record of all sandboxes too.
    pub(super) fn is_milestone(&self) -> bool {
        !matches!(
            self,
            Self::Command(_) | Self::Exit(_) | Self::Tool { .. } | Self::Connection { .. }
        )
    }

    pub(super) fn lane(&self) -> Lane {
        match self {
            Self::Connection { .. } => Lane::Connections,
            Self::Denied { .. } | Self::Asked { .. } => Lane::Refusals,
            Self::ConnectionFailed { .. } | Self::Gap { .. } => Lane::Refusals,
            _ => Lane::Actions,
        }
    }
}

impl fmt::Display for StartCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for DenialReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::HostNotAllowed => "it is not an allowed host",
            Self::PortNotAllowed => "that port is not allowed",
            Self::RequestNotAllowed => "no rule allows that method and path",
            Self::PrivateAddress => "it leads to a private or link-local address",
            Self::ServerName => "it was named in TLS to another host",
            Self::UserDenied => "the user said no",
            Self::Unanswered => "the user did not answer in time",
        })
    }
}
