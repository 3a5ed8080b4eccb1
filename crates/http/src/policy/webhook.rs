//! Where events are sent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::{Error, Result};
use reqwest::Url;
use ring::hmac;
use serde::Deserialize;

const SHORTEST_SECRET: usize = 16;

#[derive(Clone)]
pub struct Webhook {
    pub url: Url,
    pub signer: hmac::Key,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Written {
    url: String,
    secret_env: String,
}

impl Written {
    pub fn read(self) -> Result<Webhook> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::invalid("a webhook's url must be http or https"))?;
        let text = std::env::var(&self.secret_env).unwrap_or_default();
        let secret =
            text.trim().strip_prefix("whsec_").and_then(|it| BASE64_STANDARD.decode(it).ok());
        let secret = secret.filter(|bytes| bytes.len() >= SHORTEST_SECRET).ok_or_else(|| {
            Error::invalid(format!(
                "the variable {} holds no secret for a webhook",
                self.secret_env
            ))
            .with_hint("make one with: echo whsec_$(openssl rand -base64 32)")
        })?;
        Ok(Webhook { url, signer: hmac::Key::new(hmac::HMAC_SHA256, &secret) })
    }
}
