//! Lists, a page at a time.

use axum::response::Response;
use belljar::{Error, ErrorCode};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::{describe, snapshots};
use crate::call::{Call, ok, query};
use crate::life::Turn;
use crate::record::{self, Record};
use crate::refusal::Answer;

const LONGEST_PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    limit: Option<usize>,
    /// The place of the last item of the page before.
    next_token: Option<String>,
    order: Option<Order>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    Asc,
    Desc,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SandboxFilter {
    metadata: Option<String>,
    /// Repeated, or with commas.
    #[serde(default)]
    state: Vec<String>,
    template: Option<String>,
    started_after: Option<String>,
}

#[derive(Deserialize)]
struct SnapshotFilter {
    #[serde(rename = "sandboxID")]
    sandbox: Option<String>,
    name: Option<String>,
}

pub async fn sandboxes(call: &Call) -> Answer<Response> {
    let (filter, tenant): (SandboxFilter, _) = (call.query()?, &*call.tenant);
    // The SDKs encode each key and value once more than the query needs.
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs: Vec<(String, String)> = query(filter.metadata.as_deref())?;
    let pairs: Vec<_> = pairs.iter().map(|(key, value)| (decode(key), decode(value))).collect();
    let mut states: Vec<_> = filter.state.iter().flat_map(|text| text.split(',')).collect();
    if !call.parts.uri.path().starts_with("/v2/") {
        states = vec!["running"];
    }
    let after = filter.started_after.as_deref().map(time_in_ms).transpose()?;
    let is_wanted = |id: &str, record: &Record| {
        let state = || describe::state(&tenant.held(id)?, record);
        pairs.iter().all(|(key, value)| record.metadata.get(key) == Some(value))
            && (states.is_empty() || state().is_ok_and(|state| states.contains(&state)))
            && filter.template.as_ref().is_none_or(|name| *name == record.template)
            && after.is_none_or(|after| record.started_at_ms as i64 >= after)
    };
    let mut found = Vec::new();
    for id in tenant.belljar().names()? {
        if !record::is_id(&id) || tenant.reach(Some(&id)).is_err() {
            continue;
        }
        // As on the server's own routes, a damaged one is not listed.
        if let Ok(Turn { record, .. }) = Turn::take(&call.registry, &call.tenant, &id).await
            && is_wanted(&id, &record)
        {
            found.push((place(record.started_at_ms, &id), (id, record)));
        }
    }
    page(call, found, |(id, record)| describe::detail(tenant, &id, &record)).await
}

pub async fn snapshots(call: &Call) -> Answer<Response> {
    let SnapshotFilter { sandbox, name } = call.query()?;
    let all = call.tenant.belljar().list_checkpoints()?.into_iter().flatten();
    let found = all.filter(|it| {
        it.workspace.is_none()
            && call.tenant.reach(Some(&it.sandbox)).is_ok()
            && sandbox.as_ref().is_none_or(|id| *id == it.sandbox)
            && name.as_ref().is_none_or(|name| *name == it.name)
    });
    let found = found.map(|it| (place(it.created_at_ms, &it.name), it.name)).collect();
    page(call, found, |name| Ok(snapshots::describe(&name))).await
}

/// Text that sorts by time.
fn place(time_ms: u64, name: &str) -> String {
    format!("{time_ms:020}{name}")
}

async fn page<T>(
    call: &Call,
    mut all: Vec<(String, T)>,
    describe: impl Fn(T) -> Answer<Value>,
) -> Answer<Response> {
    let Page { limit, next_token, order } = call.query()?;
    let compare = |a: &str, b: &str| if order == Some(Order::Asc) { a.cmp(b) } else { b.cmp(a) };
    all.retain(|(place, _)| next_token.as_ref().is_none_or(|last| compare(last, place).is_lt()));
    all.sort_by(|(a, _), (b, _)| compare(a, b));
    let limit = limit.unwrap_or(LONGEST_PAGE).clamp(1, LONGEST_PAGE);
    let next = (all.len() > limit).then(|| all[limit - 1].0.parse().ok()).flatten();
    let items = all.into_iter().take(limit).map(|(_, item)| describe(item));
    let items = items.filter(|it| !it.as_ref().is_err_and(|gone| gone.is(ErrorCode::NotFound)));
    let mut response = ok(items.collect::<Answer<_>>()?).await?;
    next.map(|token| response.headers_mut().insert("x-next-token", token));
    Ok(response)
}

/// RFC 3339, whose offsets `humantime` leaves to its caller.
fn time_in_ms(text: &str) -> Answer<i64> {
    let read = || {
        let (local, offset_minutes) = match text.strip_suffix('Z') {
            Some(utc) => (utc, 0),
            None => {
                let (local, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
                let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_once(':')?;
                let size = hours.parse::<i64>().ok()? * 60 + minutes.parse::<i64>().ok()?;
                (local, if offset.starts_with('-') { -size } else { size })
            }
        };
        let since =
            humantime::parse_rfc3339_weak(local).ok()?.duration_since(std::time::UNIX_EPOCH);
        Some(since.ok()?.as_millis() as i64 - offset_minutes * 60_000)
    };
    Ok(read().ok_or_else(|| Error::invalid("startedAfter is not a time of RFC 3339"))?)
}
