//! What E2B's daemon, envd, answers inside a sandbox.

mod entries;
mod filesystem;
mod interpreter;
mod moving;
mod output;
mod processes;
mod signature;
mod transfer;
mod watch;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::{Error, Files, Sandbox};

pub use self::signature::signer;
use crate::call::{Call, done};
use crate::dialect::Dialect;
use crate::refusal::{Answer, Refusal};
use crate::registry::Known;
use crate::{connect, life};

const ENVD_PORT: &str = "49983";
const INTERPRETER_PORT: &str = "49999";
/// E2B's name for whoever a sandbox runs as.
const USUAL_USER: &str = "user";

/// A call into a sandbox that runs.
struct Inside {
    call: Call,
    known: Arc<Known>,
    sandbox: Sandbox,
}

pub async fn answer(
    call: Call,
    id: &str,
    dialect: Option<Dialect>,
    body: Body,
) -> Answer<Response> {
    if !matches!(call.header("e2b-sandbox-port"), None | Some(ENVD_PORT | INTERPRETER_PORT)) {
        let refusal = Refusal::unsupported("reaching other ports by a header");
        return Err(refusal.with_hint("use the name that get_host gives"));
    }
    if dialect != Some(Dialect::Plain) {
        connect::require_json(&call)?;
    }
    call.tenant.reach(Some(id))?;
    let (known, sandbox) = life::enter(&call.registry, &call.tenant, id).await?;
    let (method, uri) = (call.parts.method.clone(), call.parts.uri.clone());
    let inside = Inside { call, known, sandbox };
    match (method.as_str(), &uri.path().split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("GET", ["health"]) => done(),
        ("GET", ["files"]) => transfer::download(&inside).await,
        ("POST", ["files"]) => transfer::upload(&inside, body).await,
        ("POST", ["process.Process", method]) => processes::answer(inside, method, body).await,
        ("POST", ["filesystem.Filesystem", method]) => {
            filesystem::answer(&inside, method, body).await
        }
        ("POST", ["execute"]) => interpreter::execute(inside, body).await,
        (_, ["contexts", rest @ ..]) => interpreter::contexts(&inside, rest, body).await,
        _ => Err(inside.unknown()),
    }
}

impl Inside {
    fn unknown(&self) -> Refusal {
        let (method, path) = (&self.call.parts.method, self.call.parts.uri.path());
        Refusal::unsupported(format_args!("envd's {method} {path:.100}"))
    }

    /// The user that the call names, unless that is the usual one.
    fn user(&self) -> Answer<Option<String>> {
        let Some(given) = self.call.header("authorization") else { return Ok(None) };
        let decoded = given.strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
        let text = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
        let text = text.ok_or_else(|| Error::invalid("the header Authorization names no user"))?;
        Ok(text.split(':').next().filter(|it| !matches!(*it, "" | USUAL_USER)).map(str::to_owned))
    }

    /// In one sandbox, root can reach no more files than the usual user.
    fn files_as(&self, user: Option<&str>) -> Answer<Files> {
        match user {
            None | Some("" | USUAL_USER | "root") => Ok(self.sandbox.files()?),
            _ => Err(Refusal::unsupported("file calls as other users than user and root")),
        }
    }

    /// Without following a link.
    async fn absolute(&self, path: &str) -> Answer<PathBuf> {
        let (mut whole, rest) = match Path::new(path).strip_prefix("~") {
            Ok(rest) => (self.sandbox.files()?.real_path("~").await?, rest),
            Err(_) => (self.sandbox.workspace(), Path::new(path)),
        };
        for component in rest.components() {
            match component {
                Component::ParentDir => drop(whole.pop()),
                Component::CurDir => {}
                _ => whole.push(component),
            }
        }
        Ok(whole)
    }
}
