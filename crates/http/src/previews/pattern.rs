//! Where previews are: an origin whose first label is each one's own.

use axum::http::Uri;
use belljar::{Error, Result};

#[derive(Clone)]
pub struct Pattern {
    pub scheme: String,
    /// With its leading dot.
    domain: String,
    port: Option<u16>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let (scheme, rest) = text.trim().split_once("://*.")?;
            let uri: Uri = format!("{scheme}://{rest}").to_lowercase().parse().ok()?;
            let is_origin =
                uri.path_and_query().is_none_or(|it| it == "/") && !rest.contains(['*', '@']);
            let scheme =
                uri.scheme_str().filter(|it| is_origin && matches!(*it, "http" | "https"))?;
            Some(Self::new(scheme, uri.host()?, uri.port_u16()))
        };
        read()
            .ok_or_else(|| Error::invalid("preview-url must be like https://*.preview.example.com"))
    }

    /// Browsers and curl take every name beneath `localhost` for this machine.
    pub fn local(scheme: &str, port: u16) -> Self {
        Self::new(scheme, "localhost", Some(port))
    }

    fn new(scheme: &str, domain: &str, port: Option<u16>) -> Self {
        let usual = if scheme == "https" { 443 } else { 80 };
        Self {
            scheme: scheme.into(),
            domain: format!(".{domain}"),
            port: port.filter(|it| *it != usual),
        }
    }

    pub fn authority(&self, label: &str) -> String {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{label}{}{port}", self.domain)
    }

    pub fn origin(&self, label: &str) -> String {
        format!("{}://{}", self.scheme, self.authority(label))
    }

    pub fn label_in(&self, host: &str) -> Option<String> {
        host.to_lowercase().strip_suffix(&self.domain).map(str::to_owned)
    }
}
