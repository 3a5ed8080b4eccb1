//! Git sessions: a sandbox that holds a checkout for one task, and no credential.

mod checkout;
mod commit;
mod inputs;
mod lfs;
mod lock;
mod progress;
mod prune;
mod pull_request;
mod push;
mod record;
mod refs;
mod remote;
mod rescue;
mod retire;
mod rights;
mod setup;
mod spec;
mod start;
mod status;
mod submodules;
mod sync;
mod token;
mod unsaved;

use belljar_sandbox::{Host, Sandbox};
use belljar_wire::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use self::checkout::Checkout;
pub use self::commit::Committed;
use self::lock::SessionLock;
pub(crate) use self::progress::Observer;
pub use self::progress::Progress;
pub(crate) use self::prune::prune;
pub use self::pull_request::{PullRequest, PullRequestSpec};
pub use self::push::Pushed;
use self::record::SessionRecord;
pub use self::record::record_file;
use self::remote::Access;
pub(crate) use self::remote::Mirrors;
pub use self::rescue::refuse_loss;
pub use self::retire::{Retired, Retirement};
pub use self::rights::GitPlace;
pub(crate) use self::rights::rights;
pub use self::setup::SetupState;
pub(crate) use self::setup::run as run_observed;
pub use self::spec::SessionSpec;
pub use self::start::{Started, start_session};
pub use self::status::SessionStatus;
pub use self::sync::Synced;
pub use self::token::Token;

const DIGEST_BYTES: usize = 12;

/// A sandbox with a checkout of one repository, on one branch. Its calls take turns, also with
/// those of other programs, and each is safe to repeat.
#[derive(Clone, Debug)]
pub struct Session {
    sandbox: Sandbox,
    token: Option<Token>,
    observer: Observer,
}

pub fn open_session(host: &Host, name: &str) -> Result<Session> {
    let sandbox = Sandbox::open(host, name)?;
    SessionRecord::of(&sandbox)?;
    Ok(Session { sandbox, token: None, observer: Observer::default() })
}

impl Session {
    #[doc(hidden)]
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Uses this token in place of the variable that the session was started with.
    pub fn with_token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Tells `listener` what this handle is doing.
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Observer::new(listener), ..self }
    }

    /// Waits for this handle's turn, and reads the record as it is then.
    async fn begin(&self) -> Result<(SessionRecord, SessionLock)> {
        let lock = SessionLock::take(&self.sandbox.host().store, self.sandbox.name()).await?;
        Ok((SessionRecord::of(&self.sandbox)?, lock))
    }

    /// As [`begin`](Self::begin), for work that needs the checkout.
    async fn begin_work(&self) -> Result<(SessionRecord, SessionLock)> {
        let (record, lock) = self.begin().await?;
        if !record.is_checked_out {
            let message = format!("the session {} has not finished starting", self.sandbox.name());
            return Err(Error::new(ErrorCode::Conflict, message)
                .with_hint("run `belljar session start` again"));
        }
        Ok((record, lock))
    }

    fn checkout(&self) -> Checkout {
        Checkout::of(&self.sandbox)
    }

    fn access(&self, record: &SessionRecord) -> Result<Access> {
        Access::new(record, self.token.as_ref(), &self.observer)
    }
}

/// Says what was being done. A failure of Git's gets `code`; any other keeps its own.
fn failed(code: ErrorCode, action: impl std::fmt::Display) -> impl Fn(Error) -> Error {
    move |error| {
        let is_gits = match error.code() {
            ErrorCode::IoError => true,
            ErrorCode::Conflict | ErrorCode::NotFound => error.output().is_some(),
            _ => false,
        };
        let error = error.context(format_args!("cannot {action}"));
        if is_gits { error.with_code(code) } else { error }
    }
}

/// A short name for a list of texts.
fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}
