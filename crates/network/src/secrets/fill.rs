//! Puts the values of secrets in place of their placeholders in a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, HeaderValue};
use hyper::http::request::Parts;

use super::Bound;
use crate::echo::{Screen, Sought};
use crate::reverse_proxy::Refusal;

/// A placeholder is short and a value can be long, so a request could otherwise grow without bound.
const MOST_SUBSTITUTIONS: usize = 32;

/// `secrets` are all that the request's host has. The result keeps them out of its reply.
pub fn fill_request(request: &mut Parts, mut secrets: Vec<&Bound>) -> Result<Screen, Refusal> {
    // Where a name is bound twice, the closer match wins.
    secrets.sort_by_key(|it| {
        (it.rule.is_wildcard(), usize::MAX - it.rule.host.len(), it.rule.port.is_none())
    });
    // Also those that this request lacks, since the host may have kept an earlier one.
    let mut sought = Sought::default();
    secrets.iter().for_each(|it| sought.add_secret(&it.value.0, &it.placeholder));
    let mut allowance = MOST_SUBSTITUTIONS;
    for (name, value) in request.headers.iter_mut().filter(|(name, _)| **name != HOST) {
        fill_header(name, value, &secrets, &mut allowance, &mut sought)?;
    }
    Ok(Screen::new(sought, request))
}

fn fill_header(
    name: &HeaderName,
    value: &mut HeaderValue,
    secrets: &[&Bound],
    allowance: &mut usize,
    sought: &mut Sought,
) -> Result<(), Refusal> {
    let Ok(text) = str::from_utf8(value.as_bytes()) else { return Ok(()) };
    let basic = text
        .split_once(' ')
        .filter(|(scheme, _)| name == AUTHORIZATION && scheme.eq_ignore_ascii_case("basic"));
    let credentials = basic
        .and_then(|(_, encoded)| String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok());
    let before = *allowance;
    let filled = match credentials {
        Some(credentials) => {
            let sent = STANDARD.encode(fill(credentials.clone(), secrets, allowance)?);
            if *allowance < before {
                sought.add(sent.clone(), STANDARD.encode(credentials));
            }
            format!("Basic {sent}")
        }
        None => fill(text.to_owned(), secrets, allowance)?,
    };
    if *allowance < before {
        let unfit = Refusal(StatusCode::BAD_REQUEST, "a secret does not fit in a header");
        *value = HeaderValue::try_from(filled).map_err(|_| unfit)?;
        value.set_sensitive(true);
    }
    Ok(())
}

fn fill(mut text: String, secrets: &[&Bound], allowance: &mut usize) -> Result<String, Refusal> {
    for Bound { placeholder, value, .. } in secrets {
        let too_many = Refusal(StatusCode::BAD_REQUEST, "the request has too many placeholders");
        *allowance = allowance.checked_sub(text.matches(placeholder).count()).ok_or(too_many)?;
        text = text.replace(placeholder, &value.0);
    }
    Ok(text)
}
