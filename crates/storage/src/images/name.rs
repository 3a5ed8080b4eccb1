//! Images' names. They are parsed on the path of a start, so without a regular expression.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use belljar_wire::{Error, Result};

use crate::digest::{Digest, PREFIX, is_hex};

const DOCKER_HUB: &str = "docker.io";
const OFFICIAL: &str = "library/";
const LONGEST_REPOSITORY: usize = 255;
const LONGEST_TAG: usize = 128;
const SHORTEST_ID: usize = 12;

/// What a user calls an image.
#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    Reference(Reference),
    /// The first hexadecimal digits of an id.
    Id(String),
}

/// A place in a registry. Every spelling of one place is shown alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// `HOST[:PORT]`.
    pub registry: String,
    pub repository: String,
    tag: String,
    /// It counts instead of the tag.
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn is_on_docker_hub(&self) -> bool {
        self.registry == DOCKER_HUB
    }

    /// The tag or the digest.
    pub fn version(&self) -> String {
        self.digest.as_ref().map_or_else(|| self.tag.clone(), Digest::to_string)
    }

    fn parse(text: &str) -> Option<Self> {
        let (text, digest) = match text.split_once('@') {
            Some((text, digest)) => (text, Some(digest.parse().ok()?)),
            None => (text, None),
        };
        let (path, tag) =
            text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((text, "latest"));
        let (registry, repository) = path
            .split_once('/')
            .filter(|(first, _)| names_a_host(first))
            .unwrap_or((DOCKER_HUB, path));
        let registry = match registry.to_ascii_lowercase() {
            alias if alias == "index.docker.io" || alias == "registry-1.docker.io" => {
                DOCKER_HUB.to_owned()
            }
            registry => registry,
        };
        let is_valid = is_registry(&registry) && is_repository(repository) && is_tag(tag);
        let is_official = registry == DOCKER_HUB && !repository.contains('/');
        let repository = [if is_official { OFFICIAL } else { "" }, repository].concat();
        is_valid.then(|| Self { registry, repository, tag: tag.to_owned(), digest })
    }
}

fn names_a_host(first: &str) -> bool {
    first.contains(['.', ':']) || first == "localhost"
}

fn is_registry(text: &str) -> bool {
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok();
    let host = text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |it| it.0);
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
    };
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.len() <= LONGEST_REPOSITORY && host.split('.').all(is_label),
    }
}

fn is_repository(text: &str) -> bool {
    let is_letter = |symbol: char| symbol.is_ascii_lowercase() || symbol.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.chars().all(|symbol| is_letter(symbol) || "._-".contains(symbol))
    };
    text.len() <= LONGEST_REPOSITORY && text.split('/').all(is_part)
}

fn is_tag(text: &str) -> bool {
    (1..=LONGEST_TAG).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn wrong(text: &str) -> Error {
    let shown: String = text.chars().take(2 * LONGEST_REPOSITORY).collect();
    Error::invalid(format!("{shown:?} cannot be an image's name"))
        .with_hint("write [REGISTRY/]NAME[:TAG] or NAME@sha256:DIGEST, with NAME in lower case")
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let hex = text.strip_prefix(PREFIX).unwrap_or(text);
        if (SHORTEST_ID..=64).contains(&hex.len()) && is_hex(hex) {
            return Ok(Self::Id(hex.to_owned()));
        }
        let reference = Reference::parse(text).filter(|_| hex == text);
        reference.map(Self::Reference).ok_or_else(|| wrong(text))
    }
}

/// A name to give. Only a registry can vouch for a digest.
impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse()? {
            Name::Reference(reference) if reference.digest.is_none() => Ok(reference),
            _ => Err(Error::invalid(format!("an image cannot be given the id or digest {text}"))),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.digest.is_some() { '@' } else { ':' };
        write!(formatter, "{}/{}{mark}{}", self.registry, self.repository, self.version())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_name_is_shown_alike() {
        let digest = Digest::of(b"");
        for (written, shown) in [
            ("debian", "docker.io/library/debian:latest"),
            ("index.docker.io/debian:12", "docker.io/library/debian:12"),
            ("team/tool", "docker.io/team/tool:latest"),
            ("localhost/tool", "localhost/tool:latest"),
            ("Example.com:5000/a/b_c:V1.2", "example.com:5000/a/b_c:V1.2"),
            ("[::1]:5000/a", "[::1]:5000/a:latest"),
            (&format!("example.com/a:1@{digest}"), &format!("example.com/a@{digest}")),
        ] {
            assert_eq!(Reference::parse(written).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_name_cannot_carry_a_path_or_a_url() {
        let wrong = "a/../b a//b /a Debian a: a:b?c a@sha256:12 sha256:12 me@example.com/a a.b:c/d";
        for name in wrong.split(' ').chain(["", "https://example.com/a", "a b"]) {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }
}
