//! Answers a registry's demand for credentials, and explains its refusals.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_base::blocking;
use belljar_storage::images::Reference;
use belljar_wire::{Error, ErrorCode, Result};
use docker_credential::DockerCredential;
use http_auth::ChallengeRef;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use url::{Url, form_urlencoded};

use super::credentials;
use super::transport::{Failure, Transport};
use crate::documents::quote;

const LONGEST_ANSWER: usize = 1 << 20;

pub struct Login {
    reference: Reference,
    /// Looked up only if the registry asks, since a helper may prompt.
    credential: OnceCell<Option<DockerCredential>>,
    /// The `Authorization` header.
    pass: Mutex<Option<HeaderValue>>,
}

impl Login {
    pub fn new(reference: &Reference) -> Self {
        Self { reference: reference.clone(), credential: OnceCell::new(), pass: Mutex::default() }
    }

    pub async fn pass(&self) -> Option<HeaderValue> {
        self.pass.lock().await.clone()
    }

    /// `headers` came with the refusal of `stale`, which another download may have replaced since.
    pub async fn renew(
        &self,
        transport: &Transport,
        headers: &HeaderMap,
        stale: Option<HeaderValue>,
    ) -> Result<HeaderValue, Failure> {
        let mut pass = self.pass.lock().await;
        if let Some(fresh) = pass.clone().filter(|_| *pass != stale) {
            return Ok(fresh);
        }
        let reference = self.reference.clone();
        let find = || blocking(move || credentials::find(&reference));
        let credential = self.credential.get_or_try_init(find).await?.as_ref();
        let demands = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        let bearer = (demands.flat_map(http_auth::parse_challenges).flatten())
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let fresh = match bearer {
            Some(challenge) => self.token(transport, &challenge, credential).await?,
            None => credential.and_then(basic).ok_or_else(|| self.denied("it wants a password"))?,
        };
        Ok(pass.insert(fresh).clone())
    }

    async fn token(
        &self,
        transport: &Transport,
        challenge: &ChallengeRef<'_>,
        credential: Option<&DockerCredential>,
    ) -> Result<HeaderValue, Failure> {
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let broken = |what| Error::new(ErrorCode::PullFailed, format!("the registry {what}"));
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.ok_or_else(|| broken("does not say where its tokens come from"))?;
        let mut fields = vec![("scope", format!("repository:{}:pull", self.reference.repository))];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let response = if let Some(DockerCredential::IdentityToken(token)) = credential {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(fields)
                .extend_pairs([("grant_type", "refresh_token"), ("client_id", "belljar")])
                .append_pair("refresh_token", token)
                .finish();
            let request = transport.request(Method::POST, &realm)?.body(form);
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").send().await?
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            transport.get(&realm, &HeaderMap::new(), credential.and_then(basic).as_ref()).await?
        };
        let answer = json(self.accept(response).await?).await?;
        let token = ["token", "access_token"].iter().find_map(|key| answer[key].as_str());
        Ok(token.and_then(|it| header("Bearer", it)).ok_or_else(|| broken("gave no token"))?)
    }

    /// Passes on a response that is a success.
    pub async fn accept(&self, response: Response) -> Result<Response, Failure> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let pause = response.headers().get(RETRY_AFTER);
        let pause = pause.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let answer = json(response).await.unwrap_or_default();
        let said = answer["errors"][0]["message"].as_str().map_or(status.to_string(), quote);
        let problem = format!("the registry says: {said}");
        Err(match status.as_u16() {
            401 | 403 => self.denied(&said).into(),
            404 => Error::new(ErrorCode::NotFound, problem).into(),
            408 | 429 | 500.. => Failure::Passing(problem, pause),
            _ => Error::new(ErrorCode::PullFailed, problem).into(),
        })
    }

    fn denied(&self, why: &str) -> Error {
        let whom = match self.credential.get() {
            Some(Some(_)) => "your credentials",
            _ => "a pull without credentials",
        };
        let message = format!("the registry refuses {whom}: {why}");
        let hint = format!("check the name, or run `docker login {}`", self.reference.registry);
        Error::new(ErrorCode::PermissionDenied, message).with_hint(hint)
    }
}

fn basic(credential: &DockerCredential) -> Option<HeaderValue> {
    let DockerCredential::UsernamePassword(user, password) = credential else { return None };
    header("Basic", &STANDARD.encode(format!("{user}:{password}")))
}

fn header(scheme: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Null, if it is none or too long.
async fn json(mut response: Response) -> Result<Value, reqwest::Error> {
    let mut body = Vec::new();
    while body.len() < LONGEST_ANSWER
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}
