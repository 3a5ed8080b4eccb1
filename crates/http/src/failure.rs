//! Errors, with the statuses that fit them.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::{Error, ErrorCode};
use belljar_e2b::Refusal;
use schemars::JsonSchema;
use serde::Serialize;

pub const QUOTA_HINT: &str = "stop or remove something, or ask the server's operator for more";

pub type Answer<T> = Result<T, Failure>;

/// The body of every answer whose status is 400 or more.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: Error,
}

impl Failure {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }

    /// For a cap that frees up again.
    pub fn too_many(message: String) -> Self {
        let error = Error::new(ErrorCode::LimitExceeded, message);
        Self::new(
            StatusCode::TOO_MANY_REQUESTS,
            error.with_hint("see [caps] and [quota] in its policy"),
        )
    }

    /// For work on a sandbox's own files, where what fails is not the server.
    pub fn from_inside(error: Error) -> Self {
        match error.code() {
            ErrorCode::IoError => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            _ => error.into(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use ErrorCode::*;
        let status = match error.code() {
            InvalidArgument => StatusCode::BAD_REQUEST,
            PermissionDenied => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            Timeout => StatusCode::REQUEST_TIMEOUT,
            AlreadyExists | Conflict | SandboxStopped => StatusCode::CONFLICT,
            LimitExceeded if error.hint() == Some(QUOTA_HINT) => StatusCode::TOO_MANY_REQUESTS,
            LimitExceeded => StatusCode::PAYLOAD_TOO_LARGE,
            ProviderUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            IoError => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, error)
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { status, error }: Refusal) -> Self {
        match status {
            Some(status) => Self::new(status, error),
            None => error.into(),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        // For the log.
        response.extensions_mut().insert(self.error);
        response
    }
}
