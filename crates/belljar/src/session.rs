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

use std::ops::Deref;

use belljar_jobs::session::Session as Job;
pub use belljar_jobs::session::{
    Committed, GitPlace, Progress, PullRequest, PullRequestSpec, Pushed, Retired, Retirement,
    SessionSpec, SessionStatus, SetupState, Started, Synced, Token,
};

use crate::Sandbox;

/// A sandbox with a checkout of one repository, on one branch. Its calls take turns, also with
/// those of other programs, and each is safe to repeat.
#[derive(Clone, Debug)]
pub struct Session {
    job: Job,
    sandbox: Sandbox,
}

impl Session {
    pub(crate) fn new(job: Job) -> Self {
        Self { sandbox: Sandbox(job.sandbox().clone()), job }
    }

    /// Its sandbox, whose workspace is the checkout.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Uses this token in place of the variable that the session was started with.
    pub fn with_token(self, token: Token) -> Self {
        Self::new(self.job.with_token(token))
    }

    /// Tells `listener` what this handle is doing.
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self::new(self.job.on_progress(listener))
    }
}

impl Deref for Session {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}
