use std::path::Path;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Capability;

/// A result whose error is Belljar's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The provider lacks a capability.
    FeatureNotSupported,
    /// The provider has a capability that this host cannot enforce.
    CapabilityUnavailable,
    /// An option or argument is wrong.
    InvalidArgument,
    /// Input is past a stated limit, or the disk is full.
    LimitExceeded,
    /// The named object does not exist.
    NotFound,
    /// The named object exists already.
    AlreadyExists,
    /// The operation is not allowed.
    PermissionDenied,
    /// The request contradicts what exists.
    Conflict,
    /// A wait expired.
    Timeout,
    /// The sandbox is not running.
    SandboxStopped,
    /// The sandbox cannot be reached.
    ProviderUnavailable,
    /// Git is not installed.
    GitMissing,
    /// A repository could not be cloned.
    CloneFailed,
    /// Remote commits could not be brought in.
    PullFailed,
    /// A commit could not be made.
    CommitFailed,
    /// A branch could not be pushed.
    PushFailed,
    /// A pull request could not be opened.
    PrFailed,
    /// A session's set-up command failed.
    SetupFailed,
    /// A session's teardown command failed.
    TeardownFailed,
    /// A host could not be reached, or was denied.
    EgressBlocked,
    /// A release could not be uploaded.
    UploadFailed,
    /// A release's install command failed.
    InstallFailed,
    /// A release's program could not start.
    LaunchFailed,
    /// An app did not become healthy.
    HealthCheckFailed,
    /// The operating system failed in a way that no other code describes.
    #[serde(other)]
    IoError,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What went wrong, with its cause and, where there is one, its fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Error", description = "What went wrong.")]
struct Details {
    code: ErrorCode,
    message: String,
    hint: Option<String>,
    provider: Option<String>,
    capability: Option<Capability>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

const OUTPUT_CHARACTERS: usize = 4000;

impl Error {
    /// An error of this kind.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            message: message.into(),
            hint: None,
            provider: None,
            capability: None,
            label: None,
            exit_code: None,
            output: None,
        }))
    }

    /// Adds the fix.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// The kind of error.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The operation, the object and the cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The provider that lacks [`capability`](Self::capability).
    pub fn provider(&self) -> Option<&str> {
        self.0.provider.as_deref()
    }

    /// The capability that was needed.
    pub fn capability(&self) -> Option<Capability> {
        self.0.capability
    }

    /// The exit code of the command that failed.
    pub fn exit_code(&self) -> Option<i32> {
        self.0.exit_code
    }

    /// The end of the output of the command that failed.
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }
}

/// Ways to make one, as a [`Result`] of a tool or a policy needs.
impl Error {
    /// An `InvalidArgument`.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message)
    }

    /// "cannot `operation` `path`: `cause`"
    pub fn io(operation: &str, path: impl AsRef<Path>, cause: impl Into<io::Error>) -> Self {
        Self::os(format_args!("{operation} {}", path.as_ref().display()), cause)
    }

    /// "cannot `operation`: `cause`"
    pub fn os(operation: impl fmt::Display, cause: impl Into<io::Error>) -> Self {
        use io::ErrorKind::*;
        let cause = cause.into();
        let code = match cause.kind() {
            NotFound => ErrorCode::NotFound,
            AlreadyExists => ErrorCode::AlreadyExists,
            PermissionDenied | ReadOnlyFilesystem => ErrorCode::PermissionDenied,
            NotADirectory | IsADirectory | InvalidInput | InvalidFilename | InvalidData => {
                ErrorCode::InvalidArgument
            }
            DirectoryNotEmpty | ResourceBusy | AddrInUse => ErrorCode::Conflict,
            StorageFull | QuotaExceeded | FileTooLarge | ArgumentListTooLong | OutOfMemory => {
                ErrorCode::LimitExceeded
            }
            TimedOut => ErrorCode::Timeout,
            _ => ErrorCode::IoError,
        };
        let cause = cause.to_string();
        let cause = cause.split(" (os error ").next().unwrap_or_default();
        Self::new(code, format!("cannot {operation}: {cause}"))
    }

    /// The other end broke the protocol.
    pub fn protocol(what: impl fmt::Display) -> Self {
        Self::new(ErrorCode::ProviderUnavailable, format!("the sandbox sent {what}"))
    }

    /// Replaces its code.
    pub fn with_code(mut self, code: ErrorCode) -> Self {
        self.0.code = code;
        self
    }

    /// Puts `context` in front of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Names the provider that it comes from.
    pub fn with_provider(mut self, provider: impl Into<String>) -> Self {
        self.0.provider = Some(provider.into());
        self
    }

    /// Names the capability that is lacking.
    pub fn with_capability(mut self, capability: Capability) -> Self {
        self.0.capability = Some(capability);
        self
    }

    /// Describes the command that failed, keeping the end of its output.
    pub fn with_command(mut self, label: &str, exit_code: Option<i32>, output: &str) -> Self {
        let start = output.char_indices().rev().nth(OUTPUT_CHARACTERS - 1).map_or(0, |(at, _)| at);
        self.0.label = Some(label.to_owned());
        self.0.exit_code = exit_code;
        self.0.output = Some(output[start..].to_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hint() {
            Some(hint) => write!(formatter, "{} ({hint})", self.message()),
            None => formatter.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}

/// The error for a guest that has used up the host's patience.
pub fn silent() -> Error {
    unresponsive("does not answer")
}

pub(crate) fn unresponsive(how: &str) -> Error {
    Error::new(ErrorCode::Timeout, format!("the sandbox {how}")).with_hint("`belljar stop` ends it")
}
