//! The host's own HTTP requests.

use std::sync::Arc;

use reqwest::{Client, redirect};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

const MOST_REDIRECTS: usize = 5;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and links statically"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn for_origin_of(url: &Url) -> Result<Client, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    // The headers are credentials, and go to no other origin.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_safe =
            attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS;
        if is_safe { attempt.follow() } else { attempt.stop() }
    });
    Ok(Client::builder().tls_backend_preconfigured(tls).redirect(redirects).build()?)
}
