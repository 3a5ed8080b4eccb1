//! Finds how the user is logged in, and what the sandbox needs for that.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_base::text::read_settings;
use belljar_spec::{Caller, SandboxSpec, Secret, parse_rule};
use belljar_storage::HeldFolder;
use belljar_wire::network::HostRule;
use belljar_wire::{Error, Result};
use serde_json::Value;
use url::Url;

use super::preset::{Login, Preset};

/// A login that the user has.
pub(super) struct Found<'a> {
    pub login: &'a Login,
    pub url: String,
    /// What names the gateway, to be passed on.
    pub variables: BTreeMap<String, String>,
    pub source: Source,
    /// What the agent gets for a key.
    pub key_inside: String,
    /// The login's file on the host, or null.
    pub document: Value,
    host: HostRule,
}

#[derive(PartialEq)]
pub(super) enum Source {
    /// The sandbox's own `--env` or `--secret` has it.
    Options,
    Variable,
    Token(String),
    /// The whole file goes inside.
    File,
    /// The server asks for none.
    Nowhere,
}

/// `spec` has the options that the user chose.
pub(super) fn find<'a>(
    preset: &'a Preset,
    spec: &SandboxSpec,
    caller: &Caller,
) -> Result<Vec<Found<'a>>> {
    let mut found: Vec<Found<'_>> = Vec::new();
    let mut trouble = None;
    for login in &preset.login {
        if found.iter().any(|it| !preset.every_login || it.login.key == login.key) {
            continue;
        }
        match source(preset, login, spec, caller) {
            Ok(Some((source, document))) => found.push(Found::new(login, source, document, spec)?),
            Ok(None) => {}
            Err(error) => trouble = Some(error),
        }
    }
    let is_keyless = |login: &&Login| {
        login.file.is_none() && (login.key.is_none() || !gateway(login, spec).is_empty())
    };
    for login in preset.login.iter().filter(is_keyless) {
        if found.iter().all(|it| preset.every_login && it.login.key != login.key) {
            found.push(Found::new(login, Source::Nowhere, Value::Null, spec)?);
        }
    }
    // A secret of the user's own may be for a model that the agent's settings name.
    if found.is_empty() && !preset.login.is_empty() && spec.secret.is_empty() {
        return Err(trouble.unwrap_or_else(|| missing(preset)));
    }
    Ok(found)
}

fn source(
    preset: &Preset,
    login: &Login,
    spec: &SandboxSpec,
    caller: &Caller,
) -> Result<Option<(Source, Value)>> {
    let Some(file) = &login.file else {
        let source = match &login.key {
            Some(key) if given(spec, key).is_some() || spec.secrets().any(|it| it.name == *key) => {
                Some(Source::Options)
            }
            Some(key) => of_host(key).map(|_| Source::Variable),
            None => None,
        };
        return Ok(source.map(|source| (source, Value::Null)));
    };
    let file = preset.on_host(file, caller);
    if !file.is_file() {
        return Ok(None);
    }
    // The parser's own message could quote the token.
    let document: Value = serde_json::from_str(&read_settings(&file)?).map_err(|cause| {
        Error::invalid(format!("{}:{}: this is not JSON", file.display(), cause.line()))
    })?;
    let Some(pointer) = &login.token else { return Ok(Some((Source::File, document))) };
    let token = document.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty());
    let Some(token) = token.map(str::to_owned) else { return Ok(None) };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64;
    let end = login.expires.as_ref().and_then(|pointer| document.pointer(pointer)?.as_f64());
    if end.is_some_and(|end| end < now) {
        // Renewing it here would void the copy that the user's own agent has.
        return Err(Error::invalid(format!("the login in {} has expired", file.display()))
            .with_hint(format!(
                "start `{}` once outside the sandbox, to renew it",
                preset.command[0]
            )));
    }
    Ok(Some((Source::Token(token), document)))
}

impl<'a> Found<'a> {
    fn new(login: &'a Login, source: Source, document: Value, spec: &SandboxSpec) -> Result<Self> {
        let gateway = gateway(login, spec);
        let (origin, url) = gateway.first().cloned().unwrap_or(("url".into(), login.url.clone()));
        let key = login.key.as_deref().unwrap_or_default();
        let is_secret = matches!(source, Source::Variable | Source::Token(_));
        let (host, is_private) = destination(&url).map_err(|error| error.context(&origin))?;
        if is_secret && !(is_private && spec.has_own_network()) {
            let cause = match is_private {
                true => "the sandbox has no network of its own".to_owned(),
                false => format!("{origin} is plain HTTP to another machine"),
            };
            return Err(Error::invalid(format!("{key} cannot be kept outside: {cause}"))
                .with_hint(format!("to let the sandbox read your key, add --env {key}")));
        }
        let secret = Secret { name: key.to_owned(), rule: host.clone(), file: None };
        let key_inside = given(spec, key).unwrap_or_else(|| secret.placeholder());
        let mut variables: BTreeMap<_, _> =
            gateway.into_iter().map(|(name, _)| (name, url.clone())).collect();
        if source == Source::Nowhere {
            // Agents do not start without one.
            variables.extend(login.key.clone().map(|key| (key, key_inside.clone())));
        }
        Ok(Self { login, url, variables, source, key_inside, document, host })
    }

    /// Adds its hosts and its secret. A token is kept, encrypted, in `secrets`.
    pub fn add_to(
        &self,
        spec: SandboxSpec,
        state: &Path,
        secrets: &HeldFolder,
    ) -> Result<SandboxSpec> {
        let (key, host) = (self.login.key.as_deref().unwrap_or_default(), self.host.to_string());
        let spec = match &self.source {
            Source::Variable => spec.secret(key, &host),
            Source::Token(token) => {
                spec.secret_file(key, &host, &secrets.keep_secrets(state, &[token])?[0])
            }
            Source::Options | Source::File | Source::Nowhere => spec.allow_host(host),
        };
        Ok(self.login.hosts.iter().fold(spec, SandboxSpec::allow_host))
    }

    /// What must not be found inside.
    pub fn secret(&self) -> Option<String> {
        match &self.source {
            Source::Variable => self.login.key.as_deref().and_then(of_host),
            Source::Token(token) => Some(token.clone()),
            Source::Options | Source::File | Source::Nowhere => None,
        }
    }
}

/// Also says whether a key can travel there unseen.
fn destination(text: &str) -> Result<(HostRule, bool)> {
    // It is not shown, because it can hold a password.
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| Error::invalid("it is not an http or https URL"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::invalid("its user and password would be seen inside"));
    }
    let (host, port) =
        (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let rule = parse_rule(&format!("{host}:{port}"))?;
    let is_local = rule.host == "localhost" || rule.address().is_some_and(|it| it.is_loopback());
    Ok((rule, url.scheme() == "https" || is_local))
}

/// Each variable that names one, with its value.
fn gateway(login: &Login, spec: &SandboxSpec) -> Vec<(String, String)> {
    let value = |name: &String| Some((name.clone(), given(spec, name).or_else(|| of_host(name))?));
    login.url_variables.iter().filter_map(value).collect()
}

fn given(spec: &SandboxSpec, name: &str) -> Option<String> {
    spec.env.iter().rfind(|variable| variable.name == name)?.value.clone()
}

fn of_host(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|it| !it.is_empty())
}

fn missing(preset: &Preset) -> Error {
    let (program, keys) = (&preset.command[0], preset.keys());
    let set = (!keys.is_empty()).then(|| format!("set {}", keys.join(" or ")));
    let can_log_in = preset.login.iter().any(|login| login.file.is_some());
    let log_in = can_log_in.then(|| format!("log in with `{program}` outside the sandbox"));
    let ways: Vec<_> = set.into_iter().chain(log_in).collect();
    Error::invalid(format!("{program} has no key or login")).with_hint(ways.join(", or "))
}
