//! A server that is reached over streamable HTTP.

use std::collections::BTreeMap;

use belljar_wire::{Error, Result};
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::LONGEST_MESSAGE;

const MOST_REDIRECTS: usize = 5;
/// How many of a program's calls are under way is for the program's limit to decide.
const MOST_REQUESTS: usize = 1024;

pub fn transport(
    url: &Url,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<Client>> {
    let header = |(name, value): (&String, &String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| Error::invalid(format!("its header {name:?} is not valid")))
    };
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.iter().map(header).collect::<Result<_>>()?)
        .max_concurrent_requests(MOST_REQUESTS)
        .max_sse_event_size(LONGEST_MESSAGE)
        .max_json_response_size(LONGEST_MESSAGE);
    let client =
        client(url).map_err(|cause| Error::invalid(format!("cannot use HTTP: {cause}")))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn client(url: &Url) -> Result<Client, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[expect(deprecated, reason = "the other provider is too heavy to build")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ClientConfig::builder_with_provider(provider.into())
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
