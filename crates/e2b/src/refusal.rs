//! Errors, where E2B's SDKs tell them apart by more than their code.

use std::fmt::Display;

use axum::http::StatusCode;
use belljar::{Error, ErrorCode};

pub type Answer<T> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    /// Without one, the server's usual status for the error.
    pub status: Option<StatusCode>,
    pub error: Error,
}

impl Refusal {
    pub(crate) fn unsupported(what: impl Display) -> Self {
        Error::new(ErrorCode::FeatureNotSupported, format!("Belljar does not support {what}"))
            .into()
    }

    pub(crate) fn missing(what: impl Display) -> Self {
        Error::new(ErrorCode::NotFound, format!("{what} was not found")).into()
    }

    /// The SDKs and Mastra know a sandbox that has ended by this status and these words.
    pub(crate) fn gone() -> Self {
        let error = Error::new(ErrorCode::SandboxStopped, "The sandbox was not found");
        Self { status: Some(StatusCode::BAD_GATEWAY), error }
    }

    pub(crate) fn unauthenticated(message: &str) -> Self {
        let error = Error::new(ErrorCode::PermissionDenied, message);
        Self { status: Some(StatusCode::UNAUTHORIZED), error }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { error: self.error.with_hint(hint), ..self }
    }

    pub(crate) fn is(&self, code: ErrorCode) -> bool {
        self.error.code() == code
    }

    /// For a call into a sandbox, which may have ended under it.
    pub(crate) fn of_inside(self) -> Self {
        if self.status.is_none() && self.is(ErrorCode::SandboxStopped) {
            Self::gone()
        } else {
            self
        }
    }

    pub(crate) fn text(&self) -> String {
        let hint = self.error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{}{hint}", self.error.message())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: None, error }
    }
}
