//! What may be reached now.

use std::path::PathBuf;
use std::time::Duration;

use belljar_spec::AllowRule;
use belljar_wire::network::HostRule;
use hyper::header::UPGRADE;
use hyper::http::request::Parts;

use crate::secrets::Bound;

/// With these, many servers take a request for one of another method or path.
const OVERRIDES: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Default)]
pub(super) struct Policy {
    /// Every host that may be connected to, those of secrets included.
    pub rules: Vec<HostRule>,
    /// Those that were allowed for their own sake.
    pub allowed: Vec<AllowRule>,
    pub quiet: Vec<HostRule>,
    /// How long a connection to another host waits for the user, if it does.
    pub patience: Option<Duration>,
    pub secrets: Vec<Bound>,
    pub ca_files: Vec<PathBuf>,
}

impl Policy {
    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.rule_for(host, port).is_some()
    }

    pub fn rule_for(&self, host: &str, port: u16) -> Option<&HostRule> {
        self.rules.iter().find(|rule| rule.allows(host, port))
    }

    /// Whether the user named this very host, rather than a wildcard that covers it.
    pub fn names(&self, host: &str, port: u16) -> bool {
        self.rules.iter().any(|rule| !rule.is_wildcard() && rule.allows(host, port))
    }

    pub fn is_quiet(&self, host: &str) -> bool {
        self.quiet.iter().any(|rule| rule.covers(host))
    }

    pub fn secrets_for(&self, host: &str, port: u16) -> impl Iterator<Item = &Bound> {
        self.secrets.iter().filter(move |secret| secret.rule.allows(host, port))
    }

    /// Whether only some requests may go to it. A secret for the host does not lift that.
    pub fn limits_requests(&self, host: &str, port: u16) -> bool {
        let mut own = self.allowed.iter().filter(|rule| rule.host.allows(host, port)).peekable();
        own.peek().is_some() && own.all(|rule| rule.requests.is_some())
    }

    pub fn allows_request(&self, host: &str, port: u16, request: &Parts) -> bool {
        if !self.limits_requests(host, port) {
            return self.allows(host, port);
        }
        let Parts { method, uri, headers, .. } = request;
        // After any other upgrade, further requests would pass unread.
        let is_readable = headers
            .get_all(UPGRADE)
            .iter()
            .all(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let own = self.allowed.iter().filter(|rule| rule.host.allows(host, port));
        let mut requests = own.filter_map(|rule| rule.requests.as_ref());
        is_readable
            && !OVERRIDES.iter().any(|name| headers.contains_key(*name))
            && requests.any(|it| it.include(method.as_str(), uri.path()))
    }
}
