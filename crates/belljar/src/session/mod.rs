//! Git sessions: a sandbox that holds a checkout for one task, and no credential.
//!
//! ```no_run
//! use belljar::session::{PullRequestSpec, Retirement, SessionSpec, Token};
//! use belljar::{Belljar, Command};
//!
//! # async fn example(belljar: Belljar) -> belljar::Result<()> {
//! let spec = SessionSpec::new("https://example.com/acme/shop.git")
//!     .token(Token::from_env("GIT_TOKEN"))
//!     .setup("npm ci");
//! let (session, _) = belljar.start_session("fix-42", spec).await?;
//! session.sandbox().exec()?.run(Command::shell("npm run fix")).await?;
//! session.commit("Fix the login").await?;
//! println!("{}", session.pull_request(PullRequestSpec::new("Fix the login")).await?.url);
//! session.retire(Retirement::Delete).await?;
//! # Ok(())
//! # }
//! ```

mod checkout;
mod commit;
mod inputs;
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

use belljar_wire::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use self::checkout::Checkout;
pub use self::commit::Committed;
use self::lock::SessionLock;
use self::progress::Observer;
pub use self::progress::Progress;
pub(crate) use self::prune::prune;
pub use self::pull_request::{PullRequest, PullRequestSpec};
pub use self::push::Pushed;
use self::record::SessionRecord;
pub(crate) use self::record::record_file;
use self::remote::{Access, Repository};
pub(crate) use self::rescue::refuse_loss;
pub use self::retire::{Retired, Retirement};
pub(crate) use self::rights::rights;
pub use self::setup::SetupState;
pub use self::spec::SessionSpec;
pub use self::start::Started;
pub use self::status::SessionStatus;
pub use self::sync::Synced;
pub use self::token::Token;
use crate::{Belljar, Sandbox};

const DIGEST_BYTES: usize = 12;
const LONGEST_REASON: usize = 400;

/// A sandbox with a checkout of one repository, on one branch. Its calls take turns, also with
/// those of other programs, and each is safe to repeat.
#[derive(Clone, Debug)]
pub struct Session {
    sandbox: Sandbox,
    token: Option<Token>,
    observer: Observer,
}

impl Belljar {
    /// Finds a session, without starting its sandbox.
    pub fn open_session(&self, name: &str) -> Result<Session> {
        let sandbox = self.open(name)?;
        SessionRecord::of(&sandbox)?;
        Ok(Session { sandbox, token: None, observer: Observer::default() })
    }
}

impl Session {
    /// Its sandbox, whose workspace is the checkout.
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
        let lock = SessionLock::take(&self.sandbox.belljar().store, self.sandbox.name()).await?;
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

impl Access {
    fn new(record: &SessionRecord, token: Option<&Token>, observer: &Observer) -> Result<Self> {
        Ok(Self {
            repository: Repository::parse(&record.repository)?,
            token: token.cloned().or_else(|| record.token_env.clone().map(Token::from_env)),
            observer: observer.clone(),
        })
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

/// The line of Git's output that best names the cause.
fn reason(output: &str) -> String {
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let after = |prefix: &str| lines().find_map(|line| line.strip_prefix(prefix));
    // SSH's own words come first, and Git's after them say only that it failed.
    let ssh = lines().find(|line| line.starts_with("ssh:") || line.contains("Permission denied"));
    let found = ssh.or(after("error: ")).or(after("fatal: ")).or(lines().next_back());
    found.unwrap_or("git failed").trim_end_matches(':').chars().take(LONGEST_REASON).collect()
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
