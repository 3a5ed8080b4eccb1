//! The steps that apps and workers share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::blocking;
use belljar_sandbox::{Command, Host, Purpose, Sandbox};
use belljar_spec::{Caller, SandboxSpec, check_granted};
use belljar_storage::Lock;
use belljar_wire::release::{Content, Donor, ReleaseCall, install_folder};
use belljar_wire::{Call, Capability, CommandSpec, Error, ErrorCode, Input, OsText, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::install::{self, Install};
use super::progress::{Listener, Phase, Progress, Uploaded};
use super::source::{Scan, Source};
use super::{app, preflight, records, worker};

/// Below both, copying a release is as quick as looking for a folder to take its files from.
const MANY_FILES: usize = 64;
const MANY_BYTES: u64 = 1 << 20;
const DIGESTS_FILE: &str = "digests";

/// What is to run: enough to run it again without the host folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    /// The id of its files in the sandbox's store.
    pub files: String,
    pub is_large: bool,
    pub install: Option<Install>,
    /// As the caller gave it: its folder is relative to the checkout.
    pub command: CommandSpec,
}

/// One deploy's turn at a sandbox.
pub(super) struct Deployment {
    pub sandbox: Sandbox,
    pub listener: Listener,
    /// None where a stored release runs again.
    scan: Option<Arc<Scan>>,
    _turn: Lock,
}

impl Plan {
    /// The command that runs it in `checkout`.
    pub fn command_in(&self, checkout: &Path) -> CommandSpec {
        let mut command = self.command.clone();
        let inner = command.directory.take().unwrap_or_default();
        let directory: PathBuf = checkout.join(inner.path()).components().collect();
        command.directory = Some(OsText(directory.into()));
        command.must_start = true;
        if self.install.is_some() {
            command.search_first = install::program_folders(checkout);
        }
        command
    }

    pub fn install_key(&self) -> Option<String> {
        self.install.as_ref().map(|install| install.key.clone())
    }
}

impl Deployment {
    /// Checks all that can be checked, and only then finds or makes the sandbox.
    pub async fn begin(
        host: &Host,
        name: &str,
        spec: SandboxSpec,
        source: Source,
        mut command: Command,
        needs: (&str, &[Capability]),
    ) -> Result<(Self, Plan)> {
        let (caller, existing) = (Caller::current(), open_if_any(host, name)?);
        let mut spec = spec.resolve(&caller)?;
        let with_variables = spec.clone();
        let variables = spec.take_variables();
        let in_force =
            existing.as_ref().map_or_else(|| spec.clone(), |sandbox| sandbox.record().spec.clone());
        let (needed_by, capabilities) = needs;
        capabilities.iter().try_for_each(|needed| in_force.require(*needed, needed_by))?;
        // A release's variables must not bring a secret's value inside.
        in_force.overlaid_with(&with_variables)?.check_network()?;
        let hosts = check_granted(&source.install_hosts);
        hosts.map_err(|error| error.context("--install-allow-host"))?;
        let mut environment = Vec::new();
        for variable in variables {
            environment.push(((&variable.name).into(), (&variable.variable_value()?).into()));
        }
        command.spec.environment.splice(..0, environment);
        check_command(&command, &in_force)?;

        let folder = source_folder(&source.folder, existing.as_ref(), &caller)?;
        let cache =
            existing.as_ref().map(records::folder).transpose()?.map(|it| it.join(DIGESTS_FILE));
        let state = host.store.root().to_owned();
        let scan = blocking(move || Scan::new(folder, &state, cache.as_deref())).await?;
        let install = Install::choose(&source, &scan.manifest);
        let plan = Plan {
            files: scan.id.clone(),
            is_large: is_large(&scan),
            install,
            command: command.spec,
        };

        if existing.is_none() && spec.workspace.is_none() {
            spec = spec.no_workspace();
        }
        let (sandbox, _) = Sandbox::find_or_make(host, name, spec, None).await?;
        let mut deployment = Self::take_turn(sandbox, source.listener).await?;
        scan.save_digests(&records::folder(&deployment.sandbox)?.join(DIGESTS_FILE))?;
        deployment.scan = Some(Arc::new(scan));
        Ok((deployment, plan))
    }

    pub async fn take_turn(sandbox: Sandbox, listener: Listener) -> Result<Self> {
        let path = records::lock_path(&sandbox)?;
        let _turn = match Lock::try_exclusive(&path)? {
            Some(turn) => turn,
            None => {
                listener.tell(Progress::Waiting);
                Lock::exclusive(&path).await?
            }
        };
        Ok(Self { sandbox, listener, scan: None, _turn })
    }

    pub async fn preflight(&self, plan: &Plan) -> Result<()> {
        if !preflight::is_needed(&self.sandbox, plan.command.rlimits) {
            return Ok(());
        }
        self.listener.tell(Progress::Began(Phase::Preflight));
        preflight::prove(&self.sandbox, plan.command.rlimits).await
    }

    pub async fn upload(&self) -> Result<Uploaded> {
        self.send(false).await
    }

    async fn send(&self, is_repair: bool) -> Result<Uploaded> {
        let Some(scan) = &self.scan else { return Ok(Uploaded::default()) };
        scan.upload(&self.sandbox, &self.listener, is_repair)
            .await
            .map_err(|error| Phase::Upload.fail(error))
    }

    pub async fn needs_install(&self, plan: &Plan) -> Result<bool> {
        let Some(install) = plan.install_key() else { return Ok(false) };
        self.ask(ReleaseCall::IsInstalled { install }).await.map(|is_installed: bool| !is_installed)
    }

    pub async fn install(&self, plan: &Plan) -> Result<()> {
        let Some(install) = &plan.install else { return Ok(()) };
        self.listener.tell(Progress::Began(Phase::Install));
        Install::end_abandoned(&self.sandbox).await?;
        let folder =
            self.copy(&plan.files, &install_folder(&install.key), None, None, false).await?;
        let installed = async {
            install.run(&self.sandbox, &folder, &plan.command).await?;
            let mut in_use = worker::installs_in_use(&self.sandbox).await?;
            in_use.extend(app::installs_in_use(&self.sandbox)?);
            let (install, release) = (install.key.clone(), plan.files.clone());
            self.ask(ReleaseCall::RecordInstall { install, release, in_use }).await
        };
        installed.await.map_err(|error| Phase::Install.fail(error))
    }

    /// Makes the folder for the program to run in, and returns its path inside. One that
    /// `is_lasting` survives a power cut.
    pub async fn check_out(
        &self,
        plan: &Plan,
        folder: &str,
        donor: Option<Donor>,
        is_lasting: bool,
    ) -> Result<PathBuf> {
        self.copy(&plan.files, folder, plan.install_key(), donor, is_lasting).await
    }

    pub async fn ask<T: DeserializeOwned>(&self, call: ReleaseCall) -> Result<T> {
        self.sandbox.ask(&Call::Release(call), Purpose::Work).await
    }

    async fn copy(
        &self,
        files: &str,
        folder: &str,
        install: Option<String>,
        donor: Option<Donor>,
        is_lasting: bool,
    ) -> Result<PathBuf> {
        let (release, folder) = (files.to_owned(), folder.to_owned());
        let call =
            Call::Release(ReleaseCall::CheckOut { release, folder, install, donor, is_lasting });
        let check_out = || self.sandbox.ask::<OsText>(&call, Purpose::Work);
        let made = match check_out().await {
            Err(error) if error.code() == ErrorCode::NotFound && self.scan.is_none() => {
                return Err(error);
            }
            // The store had lost some of its files, and knows that now.
            Err(error) if error.code() == ErrorCode::NotFound => {
                self.send(true).await?;
                check_out().await
            }
            made => made,
        };
        made.map(|path| path.0.into()).map_err(|error| Phase::Upload.fail(error))
    }
}

fn open_if_any(host: &Host, name: &str) -> Result<Option<Sandbox>> {
    match Sandbox::open(host, name) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

fn check_command(command: &Command, spec: &SandboxSpec) -> Result<()> {
    let CommandSpec { arguments, environment, terminal, input, .. } = &command.spec;
    let mut texts =
        arguments.iter().chain(environment.iter().flat_map(|(name, value)| [name, value]));
    let problem = if terminal.is_some() || *input != Input::Closed {
        "a deployed program has no terminal and no open stdin"
    } else if texts.any(|text| text.as_encoded_bytes().contains(&0)) {
        "an argument or a variable holds a NUL byte"
    } else if arguments.first().is_none_or(|program| program.is_empty()) {
        "the command names no program"
    } else {
        return command.check_against(spec);
    };
    Err(Error::invalid(problem))
}

fn source_folder(given: &Path, sandbox: Option<&Sandbox>, caller: &Caller) -> Result<PathBuf> {
    let real = given.canonicalize().map_err(|cause| Error::io("find the folder", given, cause))?;
    if let Some(sandbox) = sandbox {
        sandbox.real_host_path(given)?;
    }
    let problem = if !real.is_dir() {
        "is not a folder"
    } else if caller.home.starts_with(&real) {
        "holds your whole home folder"
    } else {
        return Ok(real);
    };
    Err(Error::invalid(format!("{} cannot be deployed: it {problem}", given.display())))
}

fn is_large(scan: &Scan) -> bool {
    let sizes = scan.manifest.items.iter().map(|item| match item.content {
        Content::File { size, .. } => size,
        _ => 0,
    });
    scan.manifest.items.len() >= MANY_FILES || sizes.sum::<u64>() >= MANY_BYTES
}
