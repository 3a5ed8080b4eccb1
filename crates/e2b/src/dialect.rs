//! Which of E2B's interfaces a request is for, and how that one spells an error.

use axum::Json;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use belljar::Error;
use serde_json::json;

use crate::connect;
use crate::refusal::Refusal;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// What makes and ends sandboxes. It takes the server's tokens.
    Control,
    /// Files, health and the interpreter. This and the rest take a sandbox's own token.
    Plain,
    Unary,
    Stream,
}

impl Dialect {
    pub fn of(request: &Request) -> Option<Self> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        let is_stream = kind.is_some_and(|it| it.as_bytes().starts_with(b"application/connect+"));
        let mut path = request.uri().path().split('/').skip(1);
        let (first, second) = (path.next()?, path.next());
        match first {
            "v2" | "v3" => matches!(second?, "sandboxes" | "templates").then_some(Self::Control),
            "sandboxes" | "snapshots" | "templates" | "volumes" | "secrets" => Some(Self::Control),
            "files" | "health" | "execute" | "contexts" => Some(Self::Plain),
            "process.Process" | "filesystem.Filesystem" if is_stream => Some(Self::Stream),
            "process.Process" | "filesystem.Filesystem" => Some(Self::Unary),
            _ => None,
        }
    }

    pub fn refuse(self, status: StatusCode, error: Error) -> Response {
        let refusal = Refusal { status: Some(status), error };
        let mut response = match self {
            Self::Control | Self::Plain => {
                let body = json!({ "code": status.as_u16(), "message": refusal.text() });
                (status, Json(body)).into_response()
            }
            Self::Unary => (status, Json(connect::describe(&refusal))).into_response(),
            Self::Stream => connect::refuse_stream(&refusal),
        };
        // For the log.
        response.extensions_mut().insert(refusal.error);
        response
    }
}
