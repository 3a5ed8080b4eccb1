//! Where a repository is, in any of the forms that Git takes.

use std::fmt;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_wire::{Error, Result};
use url::Url;

use crate::session::digest;

const SCHEMES: [&str; 4] = ["https", "http", "ssh", "git"];
const LONGEST_URL: usize = 4096;
/// Git hosts take a token in the place of the user, and their tokens are at least this long.
const SHORTEST_TOKEN: usize = 26;

/// An address that is safe to give to Git, and holds no credential.
#[derive(Clone, Debug)]
pub struct Repository {
    text: String,
    place: Place,
    /// How many commits of each branch its mirror begins with.
    pub depth: Option<NonZeroU32>,
}

#[derive(Clone, Debug)]
enum Place {
    Network(Url),
    Local(PathBuf),
}

impl Repository {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || text.len() > LONGEST_URL || text.contains(char::is_control) {
            return Err(refusal("is empty, too long or has a control character"));
        }
        if text.starts_with('-') {
            return Err(refusal("starts with a dash"));
        }
        match text.split_once(':').filter(|(before, _)| !before.contains('/')) {
            None => Self::local(Path::new(text)),
            Some(("file", _)) => {
                let path = Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
                Self::local(&path.ok_or_else(|| refusal("names no local path"))?)
            }
            Some((_, rest)) if rest.starts_with(':') => Err(refusal("names a transport helper")),
            Some((_, rest)) if rest.starts_with("//") => Self::network(text, text),
            Some((host, path)) => {
                Self::network(text, &format!("ssh://{host}/{}", path.trim_start_matches('/')))
            }
        }
    }

    fn local(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|cause| Error::io("find", path, cause))?;
        let real = absolute.canonicalize().unwrap_or_else(|_| normalize(&absolute));
        let text = real.to_str().ok_or_else(|| refusal("is not UTF-8"))?.to_owned();
        Ok(Self { text, place: Place::Local(real), depth: None })
    }

    fn network(text: &str, as_url: &str) -> Result<Self> {
        let url = Url::parse(as_url).map_err(|cause| refusal(&format!("is wrong: {cause}")))?;
        if !SCHEMES.contains(&url.scheme()) {
            return Err(refusal("is not https, http, ssh, git or a path"));
        }
        let is_web = url.scheme().starts_with("http");
        if url.password().is_some() || is_web && url.username().len() >= SHORTEST_TOKEN {
            return Err(refusal("holds a credential").with_hint("pass it with --token-env"));
        }
        let host = url.host_str().unwrap_or_default();
        let path = url.path().trim_start_matches('/');
        let is_option = [url.username(), host, path].iter().any(|part| part.starts_with('-'));
        // Parsers disagree about which host an address with one of these names.
        let is_ambiguous = text.contains(['\\', '?', '#']) || host.contains('%');
        if host.is_empty() || is_option || is_ambiguous || url.username().contains("%40") && !is_web
        {
            return Err(refusal("has no plain host and path"));
        }
        let text = if is_web { url.as_str() } else { text }.to_owned();
        Ok(Self { text, place: Place::Network(url), depth: None })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The same for every spelling of one address.
    pub fn id(&self) -> String {
        match &self.place {
            Place::Local(_) => digest([&self.text]),
            Place::Network(_) => digest([without_suffix(&self.text)]),
        }
    }

    /// Each depth has a mirror of its own.
    pub fn mirror_id(&self) -> String {
        self.depth.map_or_else(|| self.id(), |depth| format!("{}-{depth}", self.id()))
    }

    pub fn local_path(&self) -> Option<&Path> {
        match &self.place {
            Place::Local(path) => Some(path),
            Place::Network(_) => None,
        }
    }

    pub fn host(&self) -> Option<String> {
        Some(self.url()?.host_str()?.to_ascii_lowercase())
    }

    /// The one web origin that this repository's token is for.
    pub fn web_origin(&self) -> Option<String> {
        match self.url()? {
            url if url.scheme().starts_with("http") => Some(url.origin().ascii_serialization()),
            _ => Some(format!("https://{}", self.host()?)),
        }
    }

    /// Where Git LFS finds this repository's objects.
    pub fn lfs_url(&self) -> String {
        match self.url() {
            None => format!("file://{}", self.text),
            Some(url) if url.scheme().starts_with("http") => {
                format!("{}.git/info/lfs", without_suffix(&self.text))
            }
            Some(_) => self.text.clone(),
        }
    }

    /// The last two parts of its path, by which a Git host's API knows it.
    pub fn owner_and_name(&self) -> Option<(&str, &str)> {
        let path = self.url().map_or(self.as_str(), Url::path);
        let mut parts = without_suffix(path).rsplit('/').filter(|part| !part.is_empty());
        let name = parts.next()?;
        Some((parts.next()?, name))
    }

    /// The address of a submodule, which may be relative to this one.
    pub fn join(&self, url: &str) -> Result<Self> {
        if !is_relative(url) {
            return Self::parse(url);
        }
        let (mut base, mut rest) = (self.text.trim_end_matches('/'), url);
        let path = self.url().map_or(self.as_str(), Url::path);
        let mut depth = path.split('/').filter(|part| !part.is_empty()).count();
        let mut separator = "/";
        while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
            rest = after;
            if step == ".." {
                depth = depth.checked_sub(1).ok_or_else(|| refusal("leaves its host"))?;
                let cut = base.rfind(['/', ':']).unwrap_or_default();
                (base, separator) = (&base[..cut], &base[cut..=cut]);
            }
        }
        Self::parse(&format!("{base}{separator}{rest}"))
    }

    /// Whether `other`, written as `url` in `.gitmodules`, is on this repository's own host. For a
    /// local repository that means a relative path to one beside it.
    pub fn is_neighbour(&self, other: &Self, url: &str) -> bool {
        match (&self.place, &other.place) {
            (Place::Network(own), Place::Network(theirs)) => {
                let is_same_server = own.scheme() == theirs.scheme() && own.port() == theirs.port();
                let is_secure = matches!(theirs.scheme(), "https" | "ssh");
                self.host() == other.host()
                    && (is_same_server || is_secure && theirs.port().is_none())
            }
            (Place::Local(own), Place::Local(theirs)) => {
                is_relative(url) && own.parent() == theirs.parent()
            }
            _ => false,
        }
    }

    /// The user that a web address names.
    pub fn has_user(&self) -> bool {
        self.url().is_some_and(|url| url.scheme().starts_with("http") && !url.username().is_empty())
    }

    pub fn url(&self) -> Option<&Url> {
        match &self.place {
            Place::Network(url) => Some(url),
            Place::Local(_) => None,
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// It never repeats the address, which may hold a password.
fn refusal(problem: &str) -> Error {
    Error::invalid(format!("the repository's address {problem}"))
}

fn is_relative(url: &str) -> bool {
    url.starts_with("./") || url.starts_with("../")
}

fn without_suffix(text: &str) -> &str {
    let text = text.trim_end_matches('/');
    text.strip_suffix(".git").unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Repository {
        Repository::parse(text).unwrap()
    }

    #[test]
    fn every_usual_form_names_its_owner() {
        for text in [
            "https://example.com/acme/shop.git",
            "https://someone@example.com:8443/acme/shop/",
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
            "file:///nonexistent/acme/shop.git",
            " /nonexistent/acme/shop\r\n",
        ] {
            assert_eq!(parse(text).owner_and_name(), Some(("acme", "shop")), "{text}");
        }
        assert_eq!(parse("https://EXAMPLE.com/a.git").id(), parse("https://example.com/a/").id());
    }

    #[test]
    fn options_helpers_and_credentials_are_refused_without_being_repeated() {
        for text in [
            "",
            "--upload-pack=secret",
            "ext::secret",
            "ssh://-secret/a",
            "git@example.com:-secret",
            "ftp://example.com/secret",
            "https://user:secret@example.com/a",
            "https://secret_0123456789012345678901234@example.com/a",
            "https://example.com\\@example.org/secret",
            "https://example.com/a\nsecret",
        ] {
            assert!(!Repository::parse(text).unwrap_err().message().contains("secret"), "{text}");
        }
    }

    #[test]
    fn a_relative_submodule_stays_on_its_host() {
        let joined = |base, url| parse(base).join(url).map(|found| found.text).ok();
        assert_eq!(joined("git@example.com:a/b", "../../c/d").unwrap(), "git@example.com:c/d");
        assert_eq!(joined("https://example.com/a/b/", "../c").unwrap(), "https://example.com/a/c");
        assert_eq!(joined("https://example.com/a", "../../example.org/c"), None);
    }

    #[test]
    fn only_the_same_host_is_a_neighbour() {
        let is_neighbour = |base, url| {
            let base = parse(base);
            base.is_neighbour(&base.join(url).unwrap(), url)
        };
        assert!(is_neighbour("https://example.com/a", "git@example.com:b"));
        assert!(is_neighbour("/nonexistent/a", "../b"));
        for url in
            ["https://example.org/b", "https://example.com:8/b", "http://example.com/b", "/b"]
        {
            assert!(!is_neighbour("https://example.com/a", url), "{url}");
        }
        assert!(!is_neighbour("/nonexistent/a", "../../b"));
        assert!(!is_neighbour("/nonexistent/a", "/nonexistent/b"));
    }
}
