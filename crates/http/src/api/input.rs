//! What a handler can ask for.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use belljar::tools::parse_arguments;
use belljar::{Error, ErrorCode, Result, Sandbox};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Answer, Operation, RawBody};
use crate::Server;
use crate::server::served::Served;
use crate::site::Site;

const NO_CHOICE_FITS: &str = " is not valid under any of the schemas";

/// A request that is being taken apart.
pub struct Call {
    pub server: Arc<Server>,
    pub parts: Parts,
    body: Body,
}

pub trait Input: Sized + Send + 'static {
    fn take(call: &mut Call) -> impl Future<Output = Answer<Self>> + Send;

    fn describe(_operation: &mut Operation<'_>) {}
}

/// The sandbox's name, for a route that may find none.
pub struct Name(pub String);

/// A sandbox that may be described, stopped and removed, even if the policy does not allow its use.
pub struct Held(pub Sandbox);

/// For a route that is the operator's alone.
pub struct Operator(pub Arc<Site>);

/// The last parameter of the path.
pub struct Item(pub String);

pub struct Query<T>(pub T);

/// The body of a request or an answer.
pub struct Json<T>(pub T);

impl Call {
    pub(super) fn new(server: Arc<Server>, request: Request) -> Self {
        let (parts, body) = request.into_parts();
        Self { server, parts, body }
    }

    pub fn body(&mut self, limit: u64) -> Result<RawBody> {
        let patience = self.server.policy.caps.patience();
        RawBody::new(std::mem::take(&mut self.body), limit, patience)
    }

    async fn path_parameter(&mut self, is_last: bool) -> Result<String> {
        let all = RawPathParams::from_request_parts(&mut self.parts, &()).await;
        let all = all.map_err(|_| Error::invalid("the path is not UTF-8"))?;
        let found = if is_last { all.iter().last() } else { all.iter().next() };
        Ok(found.map(|(_, value)| value.to_owned()).unwrap_or_default())
    }
}

impl Input for Arc<Server> {
    async fn take(call: &mut Call) -> Answer<Self> {
        Ok(call.server.clone())
    }
}

impl Input for Name {
    async fn take(call: &mut Call) -> Answer<Self> {
        Ok(Self(call.path_parameter(false).await?))
    }
}

impl Input for Item {
    async fn take(call: &mut Call) -> Answer<Self> {
        Ok(Self(call.path_parameter(true).await?))
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Query<T> {
    async fn take(call: &mut Call) -> Answer<Self> {
        let text = call.parts.uri.query().unwrap_or_default();
        let query = serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(
            text.as_bytes(),
        ));
        Ok(Self(query.map_err(|cause| Error::invalid(format!("the query is wrong: {cause}")))?))
    }

    fn describe(operation: &mut Operation<'_>) {
        operation.query::<T>();
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Json<T> {
    async fn take(call: &mut Call) -> Answer<Self> {
        let bytes = call.body(call.server.policy.caps.json_body.0)?.whole().await?;
        Ok(Self(parse(&bytes).map_err(|error| error.context("the body is wrong"))?))
    }

    fn describe(operation: &mut Operation<'_>) {
        let schema = operation.schema_of_request::<T>();
        operation.body("application/json", schema, parse::<T>(b"").is_err());
    }
}

/// Reads a JSON object. No text at all is an empty one.
pub(super) fn parse<T: DeserializeOwned + JsonSchema>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    let bytes = if bytes.is_empty() { b"{}" } else { bytes };
    // Serde would take a list for a struct's fields in order.
    if !bytes.starts_with(b"{") {
        return Err(Error::invalid("it is not a JSON object"));
    }
    serde_json::from_slice(bytes).or_else(|cause| {
        let value = serde_json::from_slice::<Value>(bytes)
            .map_err(|cause| Error::invalid(format!("it is not JSON: {cause}")))?;
        // The schema can name the field, but only Serde can say what a choice should have been.
        parse_arguments(&value).map_err(|error| match error.message().split_once(NO_CHOICE_FITS) {
            Some((field, _)) => Error::invalid(format!("{field}: {cause}")),
            None => error,
        })
    })
}

impl Input for Arc<Served> {
    async fn take(call: &mut Call) -> Answer<Self> {
        let Name(name) = Name::take(call).await?;
        Ok(call.server.served(&name)?)
    }
}

impl Input for Sandbox {
    async fn take(call: &mut Call) -> Answer<Self> {
        Ok(Arc::<Served>::take(call).await?.sandbox.clone())
    }
}

impl Input for Held {
    async fn take(call: &mut Call) -> Answer<Self> {
        let Name(name) = Name::take(call).await?;
        Ok(Self(call.server.held(&name)?))
    }
}

impl Input for Operator {
    async fn take(call: &mut Call) -> Answer<Self> {
        let denied = || Error::new(ErrorCode::PermissionDenied, "this needs the operator's token");
        Ok(Self(call.parts.extensions.get::<Arc<Site>>().cloned().ok_or_else(denied)?))
    }
}
