//! What a session may reach, for `belljar serve` to judge.

use std::path::PathBuf;

use belljar_spec::Options;
use belljar_storage::Folder;
use belljar_wire::{Error, Result};
use serde_json::json;
use url::Url;

use super::record::SessionRecord;
use super::remote::Repository;

/// Named as the options of `session start` are. A sandbox that is no session has none.
pub(crate) fn rights(folder: &Folder) -> Result<Options> {
    let Some(record) = SessionRecord::find(folder)? else { return Ok(Options::new()) };
    let rights = [
        ("repo", json!(record.repository)),
        ("token_env", json!(record.token_env)),
        ("github_api", json!(record.github_api)),
        ("allow_submodule", json!(record.allowed_submodules)),
        ("setup_allow_host", json!(record.setup.hosts)),
    ];
    let set = rights.into_iter().filter(|(_, value)| !value.is_null());
    Ok(set.map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Where a Git repository is.
#[derive(Clone, Debug, PartialEq)]
pub enum GitPlace {
    /// `SCHEME://HOST[:PORT]`
    Server(String),
    /// A real path on this host.
    Local(PathBuf),
}

impl GitPlace {
    /// Reads a repository's address, in any of its forms.
    pub fn of(address: &str) -> Result<Self> {
        let repository = Repository::parse(address)?;
        let server = |url: &Url| {
            let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
            Some(Self::Server(format!("{}://{}{port}", url.scheme(), repository.host()?)))
        };
        let local = repository.local_path().map(|path| Self::Local(path.to_owned()));
        let place = local.or_else(|| server(repository.url()?));
        place.ok_or_else(|| Error::invalid("the repository's address has no host"))
    }
}
