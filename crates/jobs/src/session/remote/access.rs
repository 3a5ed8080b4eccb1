//! Runs Git against a session's remote, with its token.

use std::path::Path;
use std::time::Duration;

use belljar_git::config::Identity;
use belljar_git::{Git, reason};
use belljar_wire::{Error, ErrorCode, Result};

use super::Repository;
use super::failure::{self, Cause};
use crate::session::Token;
use crate::session::progress::Observer;
use crate::session::record::SessionRecord;

/// The token travels in the environment, because other users can read a command line.
const TOKEN_HELPER: &str =
    r#"!f() { [ "$1" != get ] || printf 'password=%s\n' "$BELLJAR_GIT_TOKEN"; }; f"#;
const TOKEN_USER: &str = "x-access-token";
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

/// The way to a session's remote.
#[derive(Clone)]
pub struct Access {
    pub repository: Repository,
    pub token: Option<Token>,
    pub observer: Observer,
}

impl Access {
    /// Runs a command that talks to the remote, again if its transfer is dropped.
    pub async fn run(&self, git: impl Fn() -> Git, arguments: &[&str]) -> Result<String> {
        let mut pauses = BACK_OFF.iter();
        loop {
            let token = Token::ask(self.token.as_ref()).await?;
            let command = self.authorised(self.configured(git()), token.as_deref()).args(arguments);
            let output = command.output().await?;
            let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
            if output.status.success() {
                return Ok(stdout);
            }
            let mut said = stdout + &String::from_utf8_lossy(&output.stderr);
            if let Some(token) = &token {
                said = said.replace(token, "***");
            }
            let cause = failure::cause(&said);
            let Some(pause) = pauses.next().filter(|_| cause == Cause::Dropped) else {
                return Err(self.explain(cause, output.status.code(), &said));
            };
            self.observer.step(format_args!("the transfer was dropped; trying again in {pause:?}"));
            tokio::time::sleep(*pause).await;
        }
    }

    /// With the settings that the user includes for this remote, by `hasconfig:remote.*.url`.
    pub fn configured(&self, git: Git) -> Git {
        git.args(["-c", &format!("remote.belljar.url={}", self.repository)])
    }

    /// The user's Git as it would be in a clone, for what needs no repository.
    pub fn users_git(&self) -> Git {
        self.configured(Git::new(Path::new("/dev/null")))
    }

    /// The name and email that the user commits with in clones of this remote, if not the usual.
    pub async fn special_author(&self, usual: &Identity) -> Option<(String, String)> {
        let ask = self.users_git().args(["config", "-z", "--get-regexp", "^user[.](name|email)$"]);
        let listed = ask.text().await.ok()?;
        let pick = |variable: &str, key: &str, usual: &String| {
            let set = listed.rsplit('\0').find_map(|entry| entry.strip_prefix(key));
            set.filter(|_| std::env::var_os(variable).is_none()).unwrap_or(usual).to_owned()
        };
        let name = pick("GIT_AUTHOR_NAME", "user.name\n", &usual.name);
        let email = pick("GIT_AUTHOR_EMAIL", "user.email\n", &usual.email);
        let is_special = (&name, &email) != (&usual.name, &usual.email);
        (is_special && !name.is_empty() && !email.is_empty()).then_some((name, email))
    }

    /// The token goes to the repository's own origin alone, and no helper there can store it.
    fn authorised(&self, git: Git, token: Option<&str>) -> Git {
        let (Some(token), Some(origin)) = (token, self.repository.web_origin()) else { return git };
        let mut settings = vec!["helper=".to_owned(), format!("helper={TOKEN_HELPER}")];
        if !self.repository.has_user() {
            settings.push(format!("username={TOKEN_USER}"));
        }
        let option = |setting| ["-c".to_owned(), format!("credential.{origin}.{setting}")];
        git.args(settings.into_iter().flat_map(option)).env("BELLJAR_GIT_TOKEN", token)
    }

    fn explain(&self, cause: Cause, exit_code: Option<i32>, said: &str) -> Error {
        let code =
            if cause == Cause::Unreachable { ErrorCode::EgressBlocked } else { ErrorCode::IoError };
        let error = Error::new(code, reason(said)).with_command("git", exit_code, said);
        match (cause, &self.token) {
            (Cause::Unreachable, _) => error.with_hint("check the address and the host's network"),
            (Cause::Refused, Some(_)) => error.with_hint("check the token and what it may do"),
            (Cause::Refused, None) => {
                error.with_hint("use --token-env, a Git credential helper or an SSH agent")
            }
            _ => error,
        }
    }

    pub fn new(record: &SessionRecord, token: Option<&Token>, observer: &Observer) -> Result<Self> {
        Ok(Self {
            repository: record.origin()?,
            token: token.cloned().or_else(|| record.token_env.clone().map(Token::from_env)),
            observer: observer.clone(),
        })
    }
}
