//! Reads hosts, ports and addresses as people write them.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use belljar_base::text::printable;
use belljar_wire::network::{HostRule, is_host_name};
use belljar_wire::{Error, Result};
use url::Host;

use crate::addresses::{Scope, scope};

/// Reads `HOST[:PORT]`.
pub fn parse_rule(given: &str) -> Result<HostRule> {
    let text = given.trim();
    let wrong = |problem: &str| {
        let shown: String = printable(text).chars().take(100).collect();
        Error::invalid(format!("\"{shown}\" {problem}"))
    };
    if text == "*" || text.starts_with("*:") {
        return Err(wrong("is every host").with_hint("use --network host"));
    }
    if text.contains(['/', '@', '?', '#']) {
        // Not shown, because a URL can hold a password.
        let error = Error::invalid("a host has no scheme, user, path or mask");
        return Err(error.with_hint("write example.com or example.com:8443"));
    }
    let bracketed = text.parse::<Ipv6Addr>().ok().map(|address| format!("[{address}]"));
    let whole = bracketed.as_deref().unwrap_or(text);
    let (host, port) = match whole.rsplit_once(':').filter(|_| !whole.ends_with(']')) {
        Some((host, port)) => {
            let port = port.parse().ok().filter(|port| *port != 0);
            (host, Some(port.ok_or_else(|| wrong("has no port from 1 to 65535 after its colon"))?))
        }
        None => (whole, None),
    };
    let (wildcard, host) = host.strip_prefix("*.").map_or(("", host), |rest| ("*.", rest));
    let host = match (Host::parse(host.strip_suffix('.').unwrap_or(host)), wildcard) {
        (Ok(Host::Domain(name)), _) if is_host_name(&name) => format!("{wildcard}{name}"),
        (Ok(Host::Ipv4(address)), "") if scope(address.into()) == Scope::Forbidden => {
            return Err(wrong("is a link-local or special address, which is never allowed"));
        }
        (Ok(Host::Ipv4(address)), "") => address.to_string(),
        (Ok(Host::Ipv6(address)), "") if address.is_loopback() => address.to_string(),
        (Ok(Host::Ipv6(_)), "") => {
            return Err(wrong("is an IPv6 address").with_hint("allow the host by its name"));
        }
        _ => {
            let hint = "write example.com, *.example.com or example.com:8443";
            return Err(wrong("is not a host").with_hint(hint));
        }
    };
    Ok(HostRule { host, port })
}

/// Reads a port's number.
pub fn parse_port(text: &str) -> Result<u16, &'static str> {
    text.parse().ok().filter(|port| *port != 0).ok_or("a port is a number from 1 to 65535")
}

/// A port alone, or one on `localhost`, is on 127.0.0.1.
pub fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "expected an address and a port, as in 127.0.0.1:8080"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_has_one_spelling() {
        for (given, spelled) in [
            (" Example.COM. ", "example.com"),
            ("*.Example.com:8443", "*.example.com:8443"),
            ("bücher.example", "xn--bcher-kva.example"),
            ("localhost:5432", "localhost:5432"),
            ("0x7f.1:80", "127.0.0.1:80"),
            ("[::1]:80", "[::1]:80"),
            ("::1", "[::1]"),
        ] {
            assert_eq!(parse_rule(given).unwrap().to_string(), spelled);
            assert_eq!(parse_rule(spelled).unwrap().to_string(), spelled);
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused_with_the_reason() {
        for (given, reason) in [
            ("", "not a host"),
            ("*", "every host"),
            ("a*.example.com", "not a host"),
            ("*.*.example.com", "not a host"),
            (".example.com", "not a host"),
            ("*.10.0.0.1", "not a host"),
            ("two words", "not a host"),
            ("https://example.com", "no scheme"),
            ("10.0.0.0/8", "mask"),
            ("example.com:", "no port"),
            ("example.com:0", "no port"),
            ("example.com:65536", "no port"),
            ("169.254.7.7", "link-local"),
            ("0.0.0.0", "special"),
            ("[2001:db8::1]:443", "IPv6"),
        ] {
            let error = parse_rule(given).unwrap_err();
            assert!(error.message().contains(reason), "{given}: {error}");
        }
    }
}
