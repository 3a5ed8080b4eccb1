//! A server that is reached over streamable HTTP.

use std::collections::BTreeMap;

use belljar_wire::{Error, Result};
use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use super::LONGEST_MESSAGE;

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
    let client = belljar_network::http_client::for_origin_of(url)
        .map_err(|cause| Error::invalid(format!("cannot use HTTP: {cause}")))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
