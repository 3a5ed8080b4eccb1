//! A template is a snapshot, an image, or the system that the server gives by default.

use axum::response::Response;
use belljar::Options;
use serde_json::json;

use crate::call::{Call, ok};
use crate::refusal::{Answer, Refusal};
use crate::tenant::Tenant;

/// Those that E2B's SDKs name when they are given none.
const USUAL: [&str; 2] = ["base", "code-interpreter-v1"];

/// The checkpoint to start from, and the options.
pub fn resolve(tenant: &dyn Tenant, name: &str) -> Answer<(Option<String>, Options)> {
    if is_snapshot(tenant, name) {
        return Ok((Some(name.to_owned()), Options::new()));
    }
    let (defaults, mut options) = (tenant.defaults()?, Options::new());
    if !is_usual(name) || is_image(tenant, name) {
        options.insert("image".into(), name.into());
    }
    // The other providers decide by themselves where programs work.
    if defaults.get("provider").is_none_or(|provider| provider == "native") {
        match options.contains_key("image") || defaults.contains_key("image") {
            true => options.insert("workdir".into(), "/home/user".into()),
            false => options.insert("user".into(), "user".into()),
        };
    }
    Ok((None, options))
}

pub async fn describe(call: &Call, name: &str) -> Answer<Response> {
    let tenant = &*call.tenant;
    if is_usual(name) || is_snapshot(tenant, name) || is_image(tenant, name) {
        return ok(json!({ "templateID": name, "public": false })).await;
    }
    Err(Refusal::missing("the template"))
}

/// Mastra's own is `base` with tools for FUSE, which no sandbox here could use. It ends in a digest.
fn is_usual(name: &str) -> bool {
    let is_digest = |text: &str| text.len() == 16 && text.bytes().all(|it| it.is_ascii_hexdigit());
    USUAL.contains(&name) || name.strip_prefix("mastra-").is_some_and(is_digest)
}

fn is_snapshot(tenant: &dyn Tenant, name: &str) -> bool {
    tenant.belljar().checkpoint_rights(name).is_ok()
}

fn is_image(tenant: &dyn Tenant, name: &str) -> bool {
    tenant.may_run(name) && tenant.belljar().images().inspect(name).is_ok()
}
