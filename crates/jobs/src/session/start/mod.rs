//! Gets or creates a session. Each step is recorded only once it is done, so a repeat finishes a
//! start that was cut short.

mod base;
mod place;

use belljar_sandbox::{Host, Origin, Sandbox};
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::base::Warm;
use self::place::Source;
use super::checkout::Checkout;
use super::record::SessionRecord;
use super::remote::{Access, Mirror};
use super::setup::{self, SetupRun};
use super::{Session, SessionLock, SessionSpec, failed};

/// What `Belljar::start_session` did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Started {
    /// The session's name, which is its sandbox's.
    pub name: String,
    /// Its branch.
    pub branch: String,
    /// The branch's tip. An empty repository has none.
    pub commit: Option<String>,
    /// Whether this call made the sandbox.
    pub created: bool,
    /// Whether this call forked it from a warm base.
    pub warm: bool,
    /// Whether this call ran the set-up command in it.
    pub setup_ran: bool,
    /// What was left undone, such as a submodule on another host.
    pub warnings: Vec<String>,
}

/// One call of `start_session`.
struct Start<'a> {
    host: &'a Host,
    /// Resolved, and with a private workspace.
    options: SandboxSpec,
    is_fresh: bool,
    access: Access,
    record: SessionRecord,
    started: Started,
}

pub async fn start_session(
    host: &Host,
    name: &str,
    spec: SessionSpec,
) -> Result<(Session, Started)> {
    let folder = host.store.folder(name)?;
    let options = private(spec.sandbox.clone())?;
    let _turn = SessionLock::take(&host.store, name).await?;
    let existing = match Sandbox::open(host, name) {
        Err(error) if error.code() == ErrorCode::NotFound => None,
        opened => Some(opened?),
    };
    let old = SessionRecord::find(&folder)?;
    let record = spec.over(name, old.as_ref())?;
    match &existing {
        Some(sandbox) => check_needs(&sandbox.record().spec, &record)?,
        None => check_needs(&options, &record)?,
    }
    let mut start = Start {
        host,
        options,
        is_fresh: spec.fresh,
        access: Access::new(&record, spec.token.as_ref(), &spec.observer)?,
        started: Started { name: name.into(), branch: record.branch.clone(), ..Started::default() },
        record,
    };
    let checked_out = match existing {
        Some(_) => Box::pin(start.resume(old.as_ref())).await,
        None => Box::pin(start.create()).await,
    };
    let sandbox = checked_out?;
    Box::pin(start.set_up(&sandbox)).await?;
    start.started.warnings.extend(start.record.submodules.warnings);
    Ok((Session { sandbox, token: spec.token, observer: spec.observer }, start.started))
}

impl Start<'_> {
    async fn create(&mut self) -> Result<Sandbox> {
        let mirror = self.mirror(&self.options).await?;
        if !mirror.exists() {
            // Before a download that may be long. Afterwards, the first script finds out.
            let probe = Sandbox::in_memory(self.host, self.options.clone()).await?;
            let checked = Checkout::of(&probe).check_git().await;
            checked.and(probe.remove().await)?;
        }
        if self.record.author.is_none() {
            self.record.author = self.access.special_author(&Caller::current().git).await;
        }
        let source = Source::fetch(mirror, &self.access, &self.record).await;
        let source = source.map_err(self.clone_failed())?;
        let forked = if self.is_fresh { None } else { Box::pin(self.fork(&source)).await? };
        let (sandbox, origin, warm) = match forked {
            Some((sandbox, warm)) => (sandbox, Origin::Created, Some(warm)),
            None => self.get_or_create().await.map(|(sandbox, origin)| (sandbox, origin, None))?,
        };
        self.started.created = origin == Origin::Created;
        self.record.is_own_sandbox = self.started.created;
        self.record.warm_base = warm.as_ref().map(Warm::key);
        self.record.save(&sandbox)?;
        let placed = match warm {
            Some(warm) => self.advance(&sandbox, &source, warm).await,
            None => self.place(&sandbox, &source).await,
        };
        if self.started.created
            && placed.as_ref().is_err_and(|it| it.code() == ErrorCode::GitMissing)
        {
            Sandbox::force_remove(self.host, sandbox.name()).await?;
        }
        placed.map(|()| sandbox)
    }

    /// Without an `old` record, the sandbox exists but is not yet a session.
    async fn resume(&mut self, old: Option<&SessionRecord>) -> Result<Sandbox> {
        let (sandbox, _) = self.get_or_create().await?;
        let is_placed = old.is_some_and(|old| {
            old.is_checked_out
                && old.branch == self.record.branch
                && old.allowed_submodules == self.record.allowed_submodules
        });
        if is_placed && self.return_to_branch(&sandbox).await? {
            if old != Some(&self.record) {
                self.identify(&sandbox).await?;
                self.record.save(&sandbox)?;
            }
            return Ok(sandbox);
        }
        Checkout::of(&sandbox).check_git().await?;
        let mirror = self.mirror(&sandbox.record().spec).await?;
        let source = Source::fetch(mirror, &self.access, &self.record).await;
        self.place(&sandbox, &source.map_err(self.clone_failed())?).await.map(|()| sandbox)
    }

    async fn set_up(&mut self, sandbox: &Sandbox) -> Result<()> {
        let checkout = Checkout::of(sandbox);
        let is_current = match &self.record.last_setup {
            _ if self.record.setup.command.is_none() => true,
            Some(SetupRun::Done { .. }) if self.started.warm => true,
            Some(SetupRun::Done { fingerprint }) => {
                *fingerprint == self.record.setup.fingerprint(&checkout).await?
            }
            _ => false,
        };
        if is_current {
            return Ok(());
        }
        self.record.last_setup = Some(SetupRun::Begun);
        self.record.save(sandbox)?;
        let ran = setup::set_up(&checkout, &self.record, &self.access.observer).await;
        if ran.is_ok() {
            sandbox.flush_files().await?;
        }
        self.record.last_setup = Some(ran.clone().unwrap_or(SetupRun::Failed));
        self.started.setup_ran = true;
        ran.and(self.record.save(sandbox))
    }

    async fn get_or_create(&self) -> Result<(Sandbox, Origin)> {
        Sandbox::get_or_create(self.host, &self.started.name, self.options.clone()).await
    }

    async fn mirror(&self, options: &SandboxSpec) -> Result<Mirror> {
        Mirror::open(&self.host.store, &self.access.repository, options).await
    }

    fn clone_failed(&self) -> impl Fn(Error) -> Error + use<> {
        failed(ErrorCode::CloneFailed, format!("clone {}", self.access.repository))
    }
}

fn private(options: SandboxSpec) -> Result<SandboxSpec> {
    let options = options.resolve(&Caller::current())?;
    if options.workspace.is_some() {
        return Err(Error::invalid("a session's workspace is private, so it takes no --workspace")
            .with_hint("name a local repository with --repo"));
    }
    // An image's own folder may have files, which would be taken for the repository's.
    let is_unplaced = options.native_image().is_some() && options.workdir.is_none();
    let options =
        if is_unplaced { options.workdir(belljar_spec::PRIVATE_WORKSPACE) } else { options };
    Ok(options.no_workspace())
}

fn check_needs(options: &SandboxSpec, record: &SessionRecord) -> Result<()> {
    options.require(Capability::Exec, "a Git session")?;
    if let Some(token) = options.env.iter().find(|it| Some(&it.name) == record.token_env.as_ref()) {
        let message = format!("--env would put the token in {} inside the sandbox", token.name);
        return Err(Error::invalid(message).with_hint("leave it out, or use --secret"));
    }
    if !record.setup.hosts.is_empty() && !options.shares_network() {
        options.require(Capability::AllowHosts, "--setup-allow-host")?;
    }
    Ok(())
}
