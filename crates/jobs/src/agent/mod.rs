//! Readies a sandbox for a coding agent: its key, its hosts, its home and its command.

mod credentials;
mod document;
mod home;
mod login;
mod place;
mod preset;

use std::collections::BTreeMap;

use belljar_base::name;
use belljar_sandbox::{Command, Host, Sandbox, new_record};
use belljar_spec::{Caller, SandboxSpec};
use belljar_storage::{HeldFolder, Lock, SECRETS_FOLDER, json};
use belljar_wire::{Capability, Error, Result};
use serde::{Deserialize, Serialize};

use self::home::Furniture;
use self::login::{Found, Source};
use self::preset::Preset;
pub use self::preset::{AgentInfo, list};
use crate::changes::snapshot_for_undo;

const FILE: &str = "agent.json";
const VERSION: u32 = 1;

/// A coding agent whose sandbox is ready. It comes from `Belljar::prepare_agent`.
#[derive(Debug)]
pub struct Agent {
    preset: Preset,
    variables: BTreeMap<String, String>,
    notes: Vec<String>,
}

/// A sandbox's `agent.json`: what the last start did to it.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    version: u32,
    added: SandboxSpec,
    furniture: Furniture,
    /// Nobody has seen the agent end.
    #[serde(default)]
    is_open: bool,
}

pub async fn prepare(
    host: &Host,
    agent: &str,
    name: Option<&str>,
    spec: SandboxSpec,
) -> Result<(Sandbox, Agent)> {
    let caller = Caller::current();
    let (preset, given) = (Preset::load(agent, &caller)?, spec.resolve(&caller)?);
    let is_named = name.is_some();
    let name = name.map_or_else(|| place::default_name(host, agent, &given), |it| Ok(it.into()))?;
    name::check("a sandbox's name", &name)?;
    let (file, state) = (host.store.folder(&name)?.path().join(FILE), host.store.root());
    let secrets = HeldFolder::open(state.join(SECRETS_FOLDER).join(&name)).await?;
    let _turn = Lock::exclusive(&secrets.path.join("agent.lock")).await?;

    let before: Memory = json::load(&file, VERSION, "delete it")?.unwrap_or_default();
    let mut notes = Vec::new();
    let chosen = match place::find(host, &name)? {
        Some(sandbox) if is_named => place::kept_options(&sandbox, &before.added, &given)?,
        Some(sandbox) if place::is_busy(&sandbox).await? => {
            notes.push(format!(
                "{name} is in use, and this agent shares it; --name gives it one of its own"
            ));
            place::kept_options(&sandbox, &before.added, &given)?
        }
        _ => given,
    };
    let mut record = new_record(host, chosen, false)?;
    record.spec.require(Capability::Isolation, "an agent without its permission prompts")?;
    record.spec.check_can_run(false)?;

    let logins = login::find(&preset, &record.spec, &caller)?;
    let added =
        additions(&preset, &logins, &record.spec, |spec, it| it.add_to(spec, state, &secrets))?;
    record.spec = record.spec.overlaid_with(&added)?;
    record.spec.check(&caller)?;
    let (sandbox, was_running) = place::start(host, &name, record).await?;
    // A start takes its own. While another agent works, the one from before that must stay.
    let is_idle = was_running && !place::is_busy(&sandbox).await?;
    if is_idle && before.is_open {
        notes.push(format!(
            "the last agent ended while detached; `belljar diff {name}` and `undo` cover its changes too"
        ));
    } else if is_idle {
        let failure = snapshot_for_undo(&sandbox).await.err();
        notes
            .extend(failure.map(|it| format!("`belljar undo` cannot go back to this start: {it}")));
    }

    let workspace = sandbox.workspace();
    let mut memory =
        Memory { version: VERSION, added, furniture: before.furniture, is_open: false };
    json::save(&file, &memory)?;
    let furniture = Furniture::gather(&preset, &logins, &workspace, &caller)?;
    furniture.put_in(&sandbox, &memory.furniture).await?;
    (memory.furniture, memory.is_open) = (furniture, true);
    json::save(&file, &memory)?;
    forget_old_tokens(&sandbox, &secrets)?;

    let mut variables = BTreeMap::new();
    let of_logins = logins.iter().map(|found| (&found.login.env, Some(found)));
    for (env, login) in [(&preset.env, None)].into_iter().chain(of_logins) {
        variables.extend(
            env.iter().map(|(name, text)| (name.clone(), home::fill(text, &workspace, login))),
        );
        variables.extend(login.into_iter().flat_map(|it| it.variables.clone()));
    }
    variables.retain(|name, _| sandbox.record().spec.env.iter().all(|own| own.name != *name));
    let inside = logins.iter().filter(|it| it.source == Source::File).flat_map(|it| &it.login.file);
    notes.extend(inside.map(|it| {
        format!(
            "the sandbox can read your login, {}; an API key would stay outside",
            it.0.display()
        )
    }));
    drop(logins);
    Ok((sandbox, Agent { preset, variables, notes }))
}

/// The options that the preset adds to the user's `own`.
fn additions(
    preset: &Preset,
    logins: &[Found<'_>],
    own: &SandboxSpec,
    add: impl Fn(SandboxSpec, &Found<'_>) -> Result<SandboxSpec>,
) -> Result<SandboxSpec> {
    if !own.has_own_network() {
        return Ok(SandboxSpec::new());
    }
    let quiet = preset.quiet_hosts.iter().fold(SandboxSpec::new(), SandboxSpec::quiet_host);
    let mut added = logins.iter().try_fold(quiet, add)?.resolve(&Caller::current())?;
    added.allow_host.retain(|host| !own.allow_host.contains(host));
    Ok(added)
}

fn forget_old_tokens(sandbox: &Sandbox, secrets: &HeldFolder) -> Result<()> {
    let used: Vec<_> = sandbox.record().spec.secret_files().collect();
    let mut old = HeldFolder::secret_files(&secrets.path).filter(|file| !used.contains(file));
    old.try_for_each(|file| {
        std::fs::remove_file(&file).map_err(|cause| Error::io("remove", &file, cause))
    })
}

impl Agent {
    /// The agent's program, with its permission prompts off. Add its arguments, and run it in the sandbox.
    pub fn command(&self) -> Command {
        let command = Command::new(&self.preset.command[0]).args(&self.preset.command[1..]);
        self.variables.iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    /// What to tell the user before it starts.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The command that installs its program.
    pub fn install_command(&self) -> Option<&str> {
        self.preset.install.as_deref()
    }
}

/// Whether an agent has been started in it.
pub fn works_in(sandbox: impl AsRef<Sandbox>) -> bool {
    sandbox.as_ref().folder().is_some_and(|folder| folder.path().join(FILE).exists())
}

/// Stops an agent's sandbox, and so what the agent has left running, unless other work goes on in it.
pub async fn finish(sandbox: impl AsRef<Sandbox>) -> Result<()> {
    let sandbox = sandbox.as_ref();
    if let Some(file) = sandbox.folder().map(|folder| folder.path().join(FILE))
        && let Some(memory) = json::load::<Memory>(&file, VERSION, "delete it")?
    {
        json::save(&file, &Memory { is_open: false, ..memory })?;
    }
    if place::is_busy(sandbox).await? { Ok(()) } else { sandbox.stop().await }
}
