//! Finds the daemon that the `docker` command would use.

use std::env;
use std::path::{Path, PathBuf};

use belljar_base::text::read_settings;
use belljar_spec::Caller;
use belljar_wire::{Error, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

const USUAL_SOCKET: &str = "unix:///var/run/docker.sock";

/// `DOCKER_HOST` wins over `DOCKER_CONTEXT` in Docker's client, although its manual says otherwise.
pub(in crate::remote::engine) fn daemon() -> Result<String> {
    if let Some(host) = variable("DOCKER_HOST") {
        let needs_tls = host.starts_with("tcp:") && variable("DOCKER_TLS_VERIFY").is_some();
        return if needs_tls { Err(lacks_tls("DOCKER_TLS_VERIFY")) } else { Ok(host) };
    }
    let folder = variable("DOCKER_CONFIG")
        .map_or_else(|| Caller::current().home.join(".docker"), PathBuf::from);
    let name = match variable("DOCKER_CONTEXT") {
        Some(name) => name,
        None => read(&folder.join("config.json"))?["currentContext"].as_str().unwrap_or("").into(),
    };
    if matches!(name.as_str(), "" | "default") {
        return Ok(USUAL_SOCKET.to_owned());
    }
    let id: String = Sha256::digest(&name).iter().map(|byte| format!("{byte:02x}")).collect();
    if folder.join("contexts/tls").join(&id).join("docker").exists() {
        return Err(lacks_tls(&format!("the Docker context {name:?}")));
    }
    let context = read(&folder.join("contexts/meta").join(&id).join("meta.json"))?;
    context["Endpoints"]["docker"]["Host"].as_str().map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!("there is no Docker context {name:?}"))
            .with_hint("choose one with `docker context use`, or name a daemon with --host")
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Null, if the file is missing or blank.
fn read(file: &Path) -> Result<Value> {
    let text = if file.exists() { read_settings(file)? } else { String::new() };
    match text.trim() {
        "" => Ok(Value::Null),
        _ => serde_json::from_str(&text)
            .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", file.display()))),
    }
}

fn lacks_tls(asker: &str) -> Error {
    Error::invalid(format!("{asker} asks for TLS, which the docker provider does not speak"))
        .with_hint("forward the daemon's socket over SSH, and name it with --host")
}
