//! Making sandboxes.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use belljar::state::json;
use belljar::units::Time;
use belljar::{Error, ErrorCode, Options};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{describe, templates};
use crate::call::{Call, Unread, parse, reply};
use crate::life::{self, Turn};
use crate::locked;
use crate::network::{self, Rules};
use crate::record::{self, Ending, Keys, Record, Request};
use crate::refusal::{Answer, Refusal};

/// The server holds each sandbox's in memory.
const LARGEST_METADATA: usize = 64 << 10;
const LONGEST_KEY: usize = 255;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wanted {
    #[serde(rename = "templateID")]
    template: String,
    timeout: Option<u32>,
    metadata: Option<BTreeMap<String, String>>,
    env_vars: Option<BTreeMap<String, String>>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u32>,
    auto_pause: Option<bool>,
    auto_pause_memory: Option<bool>,
    auto_resume: Option<AutoResume>,
    paused_retention_seconds: Option<u32>,
    #[serde(rename = "allow_internet_access")]
    allow_internet_access: Option<bool>,
    network: Option<Network>,
    /// Its calls need its token in any case.
    #[serde(rename = "secure")]
    _secure: Option<IgnoredAny>,
    #[serde(flatten)]
    unread: Unread,
}

#[derive(Deserialize)]
struct AutoResume {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Network {
    allow_public_traffic: Option<bool>,
    expose_localhost_ports: Option<bool>,
    #[serde(flatten)]
    rules: Rules,
}

/// While it is held, a request with the same key is turned away.
struct UnderWay<'a>(&'a Call, (Option<String>, String));

pub async fn create(call: &Call, body: Body) -> Answer<Response> {
    let body = call.tenant.json(body).await?;
    let digest = || record::hex(&Sha256::digest(&body));
    let request =
        call.header("idempotency-key").map(|key| Request { key: key.to_owned(), digest: digest() });
    let _under_way = request.as_ref().map(|it| UnderWay::begin(call, it)).transpose()?;
    let made = match request.as_ref().map(|it| made_by(call, it)).transpose()?.flatten() {
        Some(id) => {
            describe::access(call, &mut Turn::take(&call.registry, &call.tenant, &id).await?)
        }
        None => make_as_wanted(call, parse(&body)?, request).await,
    };
    reply(StatusCode::CREATED, made?).await
}

fn made_by(call: &Call, request: &Request) -> Answer<Option<String>> {
    let all = call.registry.all().into_iter();
    for known in all.filter(|known| known.tenant.as_deref() == call.tenant.name()) {
        match &known.record.borrow().request {
            Some(earlier) if earlier == request => return Ok(Some(known.id.clone())),
            Some(earlier) if earlier.key == request.key => {
                return Err(Error::invalid("the idempotency key was used for other options").into());
            }
            _ => {}
        }
    }
    Ok(None)
}

async fn make_as_wanted(call: &Call, wanted: Wanted, request: Option<Request>) -> Answer<Value> {
    wanted.unread.refuse()?;
    let Network { allow_public_traffic, expose_localhost_ports, mut rules } =
        wanted.network.unwrap_or_default();
    if expose_localhost_ports == Some(false) {
        return Err(Refusal::unsupported("hiding the ports on a sandbox's loopback"));
    }
    rules.allow_internet_access = wanted.allow_internet_access;
    let metadata = wanted.metadata.unwrap_or_default();
    if json!(metadata).to_string().len() > LARGEST_METADATA {
        return Err(Error::new(ErrorCode::LimitExceeded, "metadata is larger than 64K").into());
    }
    let timeout = life::timeout_or_usual(&*call.tenant, wanted.timeout);
    let resumes = wanted.auto_resume.is_some_and(|it| it.enabled);
    let record = Record {
        version: record::VERSION,
        template: wanted.template,
        metadata,
        started_at_ms: 0,
        ends_at_ms: 0,
        is_paused: false,
        on_timeout: match (wanted.auto_pause, wanted.auto_pause_memory) {
            (Some(true), Some(false)) => Ending::Stop,
            (Some(true), _) => Ending::Pause,
            _ => Ending::Kill,
        },
        resumes_for: resumes.then_some(timeout.as_secs().max(1) as u32),
        kept_for: wanted.paused_retention_seconds,
        is_public: allow_public_traffic != Some(false),
        egress: rules.read()?,
        usual_hosts: Vec::new(),
        keys: Vec::new(),
        request,
    };
    let (from, mut options) = templates::resolve(&*call.tenant, &record.template)?;
    options.insert("env".into(), json!(wanted.env_vars.unwrap_or_default()));
    options.insert("cpus".into(), json!(wanted.cpu_count));
    options.insert("memory".into(), json!(wanted.memory_mb.map(|count| u64::from(count) << 20)));
    make(call, record, from.as_deref(), options, timeout).await
}

/// Of `record` it takes what the client chose.
pub async fn make(
    call: &Call,
    mut record: Record,
    from: Option<&str>,
    mut options: Options,
    timeout: Duration,
) -> Answer<Value> {
    let (tenant, id) = (&*call.tenant, record::new_id()?);
    let defaults = tenant.defaults()?;
    options.insert("no_workspace".into(), true.into());
    options.insert("ttl".into(), json!(Time(life::ttl(tenant, timeout))));
    // Its timeout and its retention decide when it ends, as far as the policy's bounds let them.
    for limit in
        ["idle_timeout", "delete_after"].into_iter().filter(|it| defaults.contains_key(*it))
    {
        options.insert(limit.into(), json!(Time(life::longest(tenant, limit))));
    }
    if defaults.contains_key("idle_by_requests") {
        options.insert("idle_by_requests".into(), false.into());
    }
    if record.egress.denies_the_rest && network::is_the_hosts(&defaults) {
        options.insert("network".into(), "off".into());
    }
    if record.egress.denies_the_rest || !network::is_the_hosts(&defaults) {
        options.insert("allow_host".into(), json!(record.egress.allowed));
    }
    options.retain(|_, value| !value.is_null());
    tenant.create(&id, from, options).await?;
    let furnished = async {
        record.usual_hosts = network::hosts(&defaults)?;
        if record.egress.denies_the_rest {
            network::apply(tenant, &id, &record.egress, &record.usual_hosts).await?;
        }
        (record.started_at_ms, record.ends_at_ms) = (json::now_ms(), life::from_now(timeout));
        (record.is_paused, record.keys) = (false, vec![Keys::new(&call.holder)?]);
        json::save(&record::file(tenant.belljar(), &id)?, &record)?;
        life::find(&call.registry, &call.tenant, &id)
    };
    if let Err(refusal) = furnished.await {
        // The first error is the one that says what is wrong.
        let _ = tenant.remove(&id).await;
        return Err(refusal);
    }
    Ok(describe::with_keys(tenant, &id, &record, &record.keys[0]))
}

impl<'a> UnderWay<'a> {
    fn begin(call: &'a Call, request: &Request) -> Answer<Self> {
        if request.key.len() > LONGEST_KEY {
            return Err(Error::invalid("the idempotency key is longer than 255 bytes").into());
        }
        let key = (call.tenant.name().map(str::to_owned), request.key.clone());
        if locked(&call.registry.requests).insert(key.clone()) {
            return Ok(Self(call, key));
        }
        Err(Error::new(ErrorCode::Conflict, "a request with this idempotency key is under way")
            .into())
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        locked(&self.0.registry.requests).remove(&self.1);
    }
}
