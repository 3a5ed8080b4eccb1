//! Tenants' tokens. Each is a file that is named by its digest and read at every request, so a
//! running server knows at once of one that is made or revoked.

use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar::state::{check_name, json, make_private};
use belljar::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{fingerprint, generate_text};

const VERSION: u32 = 1;
const ID_LENGTH: usize = 12;

#[derive(Clone)]
pub struct Tokens(PathBuf);

/// What a token is kept from, within its tenant.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// It can look, but not run or change anything.
    #[serde(default)]
    pub read_only: bool,
    /// The only sandboxes that it can use. If there are none, it can use all.
    #[serde(default)]
    pub sandboxes: Vec<String>,
}

/// What is known of a token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TokenInfo")]
pub struct Grant {
    /// What it is revoked by.
    pub id: String,
    pub tenant: String,
    #[serde(flatten)]
    pub scope: Scope,
    pub created_at_ms: u64,
    pub expires_at_ms: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    /// It is not stored, and cannot be shown again.
    pub token: String,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    grant: Grant,
}

impl Scope {
    pub fn is_whole(&self) -> bool {
        !self.read_only && self.sandboxes.is_empty()
    }

    pub fn covers(&self, sandbox: &str) -> bool {
        self.sandboxes.is_empty() || self.sandboxes.iter().any(|name| name == sandbox)
    }

    pub(crate) fn admit_change(&self) -> Result<()> {
        let refusal = || Error::new(ErrorCode::PermissionDenied, "the token is read-only");
        if self.read_only { Err(refusal()) } else { Ok(()) }
    }

    /// For a request that is about this sandbox, or about none in particular.
    pub(crate) fn admit_to(&self, sandbox: Option<&str>) -> Result<()> {
        match sandbox {
            _ if self.sandboxes.is_empty() => Ok(()),
            Some(name) if self.covers(name) => Ok(()),
            Some(name) => {
                Err(Error::new(ErrorCode::NotFound, format!("there is no sandbox named {name}")))
            }
            None => Err(Error::new(
                ErrorCode::PermissionDenied,
                "the token is only for some sandboxes, and this route is beneath none",
            )),
        }
    }
}

impl Grant {
    pub fn has_expired(&self) -> bool {
        self.expires_at_ms.is_some_and(|end| end <= json::now_ms())
    }
}

impl Tokens {
    pub fn of(state: &Path) -> Self {
        Self(state.join("tokens"))
    }

    pub fn create(
        &self,
        tenant: &str,
        scope: Scope,
        lifetime: Option<Duration>,
    ) -> Result<NewToken> {
        check_name("a tenant's name", tenant)?;
        scope.sandboxes.iter().try_for_each(|name| check_name("a sandbox's name", name))?;
        if lifetime.is_some_and(|period| period.is_zero()) {
            return Err(Error::invalid("a token's lifetime must be more than 0"));
        }
        let token = generate_text().map_err(|cause| Error::os("make a token", cause))?;
        let (name, now) = (fingerprint(&token), json::now_ms());
        let end = |period: Duration| {
            now.saturating_add(period.as_millis().try_into().unwrap_or(u64::MAX))
        };
        let grant = Grant {
            id: name[..ID_LENGTH].to_owned(),
            tenant: tenant.to_owned(),
            scope,
            created_at_ms: now,
            expires_at_ms: lifetime.map(end),
        };
        make_private(&self.0)?;
        json::save(&self.0.join(name), &Stored { version: VERSION, grant: grant.clone() })?;
        Ok(NewToken { token, grant })
    }

    /// By its fingerprint. Nothing, for one that is wrong or revoked.
    pub(crate) fn find(&self, fingerprint: &str) -> Result<Option<Grant>> {
        load(&self.0.join(fingerprint))
    }

    /// The oldest first. One that is damaged lets nobody in, and is left out.
    pub fn list(&self) -> Result<Vec<Grant>> {
        let mut all: Vec<_> = self.files()?.iter().filter_map(|it| load(it).ok()?).collect();
        all.sort_by_key(|grant| grant.created_at_ms);
        Ok(all)
    }

    /// By its id, or by the token itself.
    pub fn revoke(&self, which: &str) -> Result<()> {
        let whole = fingerprint(which);
        let is_meant = |name: &str| name == whole || name.get(..ID_LENGTH) == Some(which);
        let mut files = self.files()?.into_iter();
        let file = files.find(|it| it.file_name().and_then(|it| it.to_str()).is_some_and(is_meant));
        let file = file.ok_or_else(|| {
            Error::new(ErrorCode::NotFound, "there is no such token")
                .with_hint("`belljar token ls` lists their ids")
        })?;
        let flush = |()| std::fs::File::open(&self.0)?.sync_all();
        std::fs::remove_file(&file)
            .and_then(flush)
            .map_err(|cause| Error::io("remove", &file, cause))
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        belljar::state::list_folder(&self.0)
    }
}

fn load(file: &Path) -> Result<Option<Grant>> {
    Ok(json::load(file, VERSION, "revoke it")?.map(|stored: Stored| stored.grant))
}
