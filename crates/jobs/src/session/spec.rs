//! What a session is started with. One type serves the flags and the library.

use std::num::NonZeroU32;
use std::time::Duration;

use belljar_base::units::{Size, Time};
use belljar_spec::{SandboxSpec, check_granted};
use belljar_wire::{Error, ErrorCode, Result};

use super::inputs::Inputs;
use super::progress::{Observer, Progress};
use super::record::{SessionRecord, VERSION};
use super::remote::{Repository, check_api_url};
use super::{Token, refs};

/// The options of a session. One that is left out has its default or, on a session that exists,
/// keeps its value.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct SessionSpec {
    /// The repository: an https, ssh or git URL, or a path
    #[arg(long, value_name = "URL")]
    repo: String,

    /// The branch to work on and to push [default: belljar/NAME]
    #[arg(long)]
    branch: Option<String>,

    /// The branch, tag or commit that a new branch starts from [default: the default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,

    /// Start at this pull request's head
    #[arg(long, value_name = "N")]
    pr: Option<u64>,

    /// Your variable that holds a token for the repository's host; it stays on the host
    #[arg(long, value_name = "VAR")]
    token_env: Option<String>,

    /// Who commits [default: your Git identity]
    #[arg(long, value_name = "NAME <EMAIL>")]
    author: Option<String>,

    /// Also fetch submodules from this host or address, with your credentials
    #[arg(long, value_name = "HOST|URL")]
    allow_submodule: Vec<String>,

    /// Shell text that prepares the checkout; run again when it or its inputs change
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,

    /// Files that set-up depends on, beside lock files, as in .gitignore
    #[arg(long, value_name = "GLOB")]
    setup_input: Vec<String>,

    /// A host that set-up alone may reach
    #[arg(long, value_name = "HOST[:PORT]")]
    setup_allow_host: Vec<String>,

    /// End set-up after this long [default: 1h]
    #[arg(long, value_name = "TIME")]
    setup_timeout: Option<Time>,

    /// Check out and set up from nothing, without a warm base
    #[arg(long)]
    pub(super) fresh: bool,

    /// Shell text to run at retirement, and after a failed set-up
    #[arg(long, value_name = "CMD")]
    teardown: Option<String>,

    /// End teardown after this long [default: 5m]
    #[arg(long, value_name = "TIME")]
    teardown_timeout: Option<Time>,

    /// GitHub's REST API [default: GITHUB_API_URL, else that of the repository's host]
    #[arg(long, value_name = "URL")]
    github_api: Option<String>,

    /// Fetch only this many commits of each branch's history
    #[arg(long, value_name = "COMMITS")]
    depth: Option<NonZeroU32>,

    /// The largest pack that may come out of the sandbox [default: 4G]
    #[arg(long, value_name = "SIZE")]
    transfer_limit: Option<Size>,

    #[command(flatten)]
    pub(super) sandbox: SandboxSpec,

    #[arg(skip)]
    pub(super) token: Option<Token>,

    #[arg(skip)]
    pub(super) observer: Observer,
}

impl SessionSpec {
    /// A session of this repository: an https, ssh or git URL, or a path.
    pub fn new(repository: impl Into<String>) -> Self {
        Self { repo: repository.into(), ..Self::default() }
    }

    /// The branch to work on and to push; `belljar/NAME` by default.
    pub fn branch(self, branch: impl Into<String>) -> Self {
        Self { branch: Some(branch.into()), ..self }
    }

    /// The branch, tag or commit that a new branch starts from.
    pub fn base(self, base: impl Into<String>) -> Self {
        Self { base: Some(base.into()), ..self }
    }

    /// Starts at a pull request's head.
    pub fn pull_request(self, number: u64) -> Self {
        Self { pr: Some(number), ..self }
    }

    /// The token for the repository's host. The session that is returned keeps it; one that is
    /// opened later needs [`Session::with_token`](super::Session::with_token).
    pub fn token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// As `--token-env`: the session remembers the variable's name.
    pub fn token_env(self, variable: String) -> Self {
        Self { token_env: Some(variable), ..self }
    }

    /// Who commits.
    pub fn author(self, name: &str, email: &str) -> Self {
        Self { author: Some(format!("{name} <{email}>")), ..self }
    }

    /// Also fetches submodules from this host or address, with the caller's credentials.
    pub fn allow_submodule(mut self, host_or_url: impl Into<String>) -> Self {
        self.allow_submodule.push(host_or_url.into());
        self
    }

    /// Shell text that prepares the checkout. An empty text removes it.
    pub fn setup(self, command: impl Into<String>) -> Self {
        Self { setup: Some(command.into()), ..self }
    }

    /// Files that set-up depends on, beside lock files, as a `.gitignore` pattern.
    pub fn setup_input(mut self, pattern: impl Into<String>) -> Self {
        self.setup_input.push(pattern.into());
        self
    }

    /// A host that set-up alone may reach.
    pub fn setup_allow_host(mut self, host: impl Into<String>) -> Self {
        self.setup_allow_host.push(host.into());
        self
    }

    /// Ends set-up after this long; an hour by default.
    pub fn setup_timeout(self, timeout: Duration) -> Self {
        Self { setup_timeout: Some(Time(timeout)), ..self }
    }

    /// Whether a new session is checked out and set up from nothing, without a warm base.
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    /// Shell text to run at retirement, and after a failed set-up. An empty text removes it.
    pub fn teardown(self, command: impl Into<String>) -> Self {
        Self { teardown: Some(command.into()), ..self }
    }

    /// Ends teardown after this long; five minutes by default.
    pub fn teardown_timeout(self, timeout: Duration) -> Self {
        Self { teardown_timeout: Some(Time(timeout)), ..self }
    }

    /// The base URL of GitHub's REST API.
    pub fn github_api(self, url: impl Into<String>) -> Self {
        Self { github_api: Some(url.into()), ..self }
    }

    /// Fetches only this many commits of each branch's history.
    pub fn depth(self, commits: NonZeroU32) -> Self {
        Self { depth: Some(commits), ..self }
    }

    /// The largest pack that may come out of the sandbox; 4 GiB by default.
    pub fn transfer_limit(self, bytes: u64) -> Self {
        Self { transfer_limit: Some(Size(bytes)), ..self }
    }

    /// The options of its sandbox, whose workspace is always private.
    pub fn sandbox(self, sandbox: SandboxSpec) -> Self {
        Self { sandbox, ..self }
    }

    /// Tells `listener` what the session is doing, and what set-up prints.
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Observer::new(listener), ..self }
    }

    /// Checks the options, and lays them over the record of a session that exists.
    pub(super) fn over(&self, name: &str, old: Option<&SessionRecord>) -> Result<SessionRecord> {
        let repository = Repository::parse(&self.repo).map_err(|error| error.context("--repo"))?;
        let mut record = old.cloned().unwrap_or_else(|| SessionRecord {
            version: VERSION,
            repository: repository.to_string(),
            branch: refs::default_for(name),
            ..SessionRecord::default()
        });
        let conflict = |problem: String| {
            Error::new(ErrorCode::Conflict, format!("the session {name} exists, and {problem}"))
                .with_hint("use another name, or `belljar session retire --delete` it first")
        };
        if Repository::parse(&record.repository)?.id() != repository.id() {
            return Err(conflict(format!("its repository is {}", record.repository)));
        }
        let keeps_branch = self.branch.as_ref().is_none_or(|branch| *branch == record.branch);
        let has_other_start = self.pr.is_some() && self.pr != record.pull_request;
        if record.is_checked_out && keeps_branch && has_other_start {
            return Err(conflict("it did not start at that pull request".to_owned()));
        }
        if record.is_checked_out && self.depth.is_some_and(|depth| Some(depth) != record.depth) {
            return Err(conflict("it has another depth".to_owned()));
        }

        record.depth = self.depth.or(record.depth);
        record.branch = self.branch.clone().unwrap_or(record.branch);
        record.base = self.base.clone().or(record.base);
        record.pull_request = self.pr.or(record.pull_request.filter(|_| keeps_branch));
        record.token_env = self.token_env.clone().or(record.token_env);
        record.author = self.author.as_deref().map(parse_author).transpose()?.or(record.author);
        record.github_api = self.github_api.clone().or(record.github_api);
        record.transfer_limit = self.transfer_limit.or(record.transfer_limit);
        record.setup.command = command(&self.setup, record.setup.command);
        record.setup.timeout = self.setup_timeout.or(record.setup.timeout);
        record.teardown = command(&self.teardown, record.teardown);
        record.teardown_timeout = self.teardown_timeout.or(record.teardown_timeout);
        for (given, kept) in [
            (&self.allow_submodule, &mut record.allowed_submodules),
            (&self.setup_input, &mut record.setup.inputs),
            (&self.setup_allow_host, &mut record.setup.hosts),
        ] {
            if !given.is_empty() {
                kept.clone_from(given);
            }
        }
        record.is_retired = false;
        // Otherwise a token that was given in place of its variable's name would be stored.
        if self.token_env.as_ref().is_some_and(|name| std::env::var_os(name).is_none()) {
            return Err(Error::invalid("the variable that --token-env names is not set")
                .with_hint("give its name, without a $, and export it"));
        }
        check(&record).map(|()| record)
    }
}

fn command(given: &Option<String>, kept: Option<String>) -> Option<String> {
    given.clone().or(kept).filter(|text| !text.trim().is_empty())
}

fn check(record: &SessionRecord) -> Result<()> {
    refs::check("--branch", &record.branch)?;
    record.base.iter().try_for_each(|base| refs::check("--base", base))?;
    record.github_api.iter().try_for_each(|url| check_api_url(url).map(drop))?;
    Inputs::new(&record.setup.inputs)?;
    check_granted(&record.setup.hosts).map_err(|error| error.context("--setup-allow-host"))?;
    for address in record.allowed_submodules.iter().filter(|allowed| allowed.contains('/')) {
        Repository::parse(address).map_err(|error| error.context("--allow-submodule"))?;
    }
    if record.pull_request == Some(0) {
        return Err(Error::invalid("--pr must be at least 1"));
    }
    Ok(())
}

fn parse_author(text: &str) -> Result<(String, String)> {
    let parts = text.trim().strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let is_plain = |part: &str| {
        !part.trim().is_empty() && !part.contains(['<', '>']) && !part.contains(char::is_control)
    };
    match parts {
        Some((name, email)) if is_plain(name) && is_plain(email) => {
            Ok((name.trim().to_owned(), email.trim().to_owned()))
        }
        _ => Err(Error::invalid("--author must be \"NAME <EMAIL>\"")),
    }
}
