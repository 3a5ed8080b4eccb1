//! Who may use the server: its operator, and the holders of tenants' tokens.

mod operator;
mod tenants;

use std::io;

use axum::http::{HeaderMap, header};
use rustix::rand::{GetRandomFlags, getrandom};
use sha2::{Digest, Sha256};

pub use self::operator::Token;
pub use self::tenants::{Grant, NewToken, Scope, Tokens};

/// Some of E2B's SDKs take only keys that are spelt like their own.
const PREFIX: &str = "e2b_";
pub const E2B_HEADER: &str = "x-api-key";

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn random_hex<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(hex(&bytes))
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, given) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(given)
}

/// A browser can send it with a WebSocket only as a protocol's name: `belljar.token.` and its hex.
pub fn in_protocols(headers: &HeaderMap) -> Option<String> {
    let offered = headers.get(header::SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?;
    let digits = offered.split(',').find_map(|name| name.trim().strip_prefix("belljar.token."))?;
    let symbol = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok().map(char::from);
    digits.as_bytes().chunks(2).map(symbol).collect()
}

pub fn looks_like_one(text: &str) -> bool {
    text.trim().starts_with(PREFIX)
}

fn generate_text() -> io::Result<String> {
    Ok(format!("{PREFIX}{}", random_hex::<20>()?))
}

/// What a token is known by, wherever it is kept or compared.
pub fn fingerprint(token: &str) -> String {
    hex(&Sha256::digest(token.trim()))
}
