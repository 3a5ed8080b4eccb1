//! One entry in the list of allowed hosts.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

/// The name that leads to the host's own loopback.
pub const LOCALHOST: &str = "localhost";
pub const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRule {
    /// A name in lower case, `*.` and a name, or an IP address.
    pub host: String,
    /// Without one, 80 and 443.
    pub port: Option<u16>,
}

impl HostRule {
    pub fn is_wildcard(&self) -> bool {
        self.host.starts_with('*')
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    pub fn ports(&self) -> &[u16] {
        if self.port.is_some() { self.port.as_slice() } else { &WEB_PORTS }
    }

    pub fn covers(&self, host: &str) -> bool {
        match self.host.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix) && is_host_name(host),
            None => self.host == host,
        }
    }

    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.covers(host) && self.ports().contains(&port)
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse::<Ipv6Addr>() {
            Ok(address) => write!(formatter, "[{address}]")?,
            Err(_) => formatter.write_str(&self.host)?,
        }
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

/// Whether it is a DNS name in lower case, and so is safe in a header, a URL or a terminal.
pub fn is_host_name(text: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    let is_label = |label: &str| (1..=63).contains(&label.len()) && label.bytes().all(is_plain);
    text.len() <= 253 && text.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_subdomains_and_nothing_that_only_resembles_one() {
        let rule = HostRule { host: "*.example.com".to_owned(), port: None };
        assert!(rule.allows("a.example.com", 443) && rule.allows("a.b.example.com", 80));
        assert!(!rule.allows("a.example.com", 22));
        for host in [
            "example.com",
            ".example.com",
            "badexample.com",
            "a.example.com.other.test",
            "other.test/.example.com",
            "other.test\0.example.com",
        ] {
            assert!(!rule.covers(host), "{host:?}");
        }
    }
}
