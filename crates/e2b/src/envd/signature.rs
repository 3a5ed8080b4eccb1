//! Signed URLs of files. They name no sandbox, so each one's token is tried.

use axum::extract::Request;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use belljar::state::json::now_ms;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::call::query;
use crate::record::Keys;
use crate::refusal::{Answer, Refusal};
use crate::registry::{Claim, Registry};

#[derive(Deserialize)]
struct Signed {
    #[serde(default)]
    path: String,
    #[serde(default)]
    username: String,
    signature: Option<String>,
    /// In seconds since 1970.
    signature_expiration: Option<u64>,
}

pub fn signer(registry: &Registry, request: &Request) -> Answer<Claim> {
    let Signed { path, username, signature, signature_expiration } = query(request.uri().query())?;
    let (operation, signature) = match (request.method().as_str(), request.uri().path(), signature)
    {
        ("GET", "/files", Some(signature)) => ("read", signature),
        ("POST", "/files", Some(signature)) => ("write", signature),
        _ => return Err(Refusal::unauthenticated("the request has no sandbox's id or signature")),
    };
    // With a colon there, one text could be split into two requests.
    if username.contains(':') {
        return Err(Refusal::unauthenticated("a user's name has no colon"));
    }
    let start = Sha256::new_with_prefix(format!("{path}:{operation}:{username}:"));
    let end = signature_expiration.map(|time| format!(":{time}")).unwrap_or_default();
    let given = Sha256::digest(signature);
    let fits = |keys: &Keys| {
        let digest = start.clone().chain_update(&keys.access).chain_update(&end).finalize();
        Sha256::digest(format!("v1_{}", BASE64_STANDARD_NO_PAD.encode(digest))) == given
    };
    match registry.all().iter().find_map(|known| known.claim(fits)) {
        None => Err(Refusal::unauthenticated("the signature is wrong, or its sandbox has gone")),
        Some(_) if signature_expiration.is_some_and(|time| time < now_ms() / 1000) => {
            Err(Refusal::unauthenticated("the signature has expired"))
        }
        Some(claim) => Ok(claim),
    }
}
