//! Runs a command where its caller is: in its folder, and with the environments that it activated.

use std::env;
use std::path::{Path, PathBuf};

use belljar_spec::Provider;
use belljar_storage::Record;
use belljar_wire::{Call, Result};

use super::Command;
use crate::{Files, Purpose, Sandbox};

/// The variables that name an active environment, each with the way from there to its programs.
/// The one that is usually activated last comes first.
const ACTIVATIONS: [(&str, &str); 3] =
    [("VIRTUAL_ENV", "bin"), ("CONDA_PREFIX", "bin"), ("NVM_BIN", "")];
const MOST_REMEMBERED: usize = 8;

pub(super) async fn follow(
    sandbox: &Sandbox,
    mut command: Command,
    tell: impl Fn(String),
) -> Result<Command> {
    let record = sandbox.record();
    let (Some(workspace), Ok(here)) = (&record.spec.workspace, env::current_dir()) else {
        return Ok(command);
    };
    let Ok(rest) = here.strip_prefix(workspace) else { return Ok(command) };
    if command.spec.directory.is_none() && !rest.as_os_str().is_empty() {
        // Otherwise a folder named `~` would be the home.
        command = command.current_dir(Path::new(".").join(rest));
    }
    if record.spec.is_remote() || record.spec.image.is_some() {
        return Ok(command);
    }
    let active = ACTIVATIONS.into_iter().filter_map(|(name, rest)| {
        let value = env::var(name).ok().filter(|value| value.starts_with('/'))?;
        let bin: PathBuf = Path::new(&value).join(rest).components().collect();
        Some((name, value, bin))
    });
    // One that was active at the start is on the sandbox's `PATH`, and an explicit value wins.
    let is_settled = |name: &str, value: &String| {
        record.caller.variables.get(name) == Some(value)
            || record.spec.env.iter().any(|pair| pair.name == name || pair.name == "PATH")
            || command
                .spec
                .environment
                .iter()
                .any(|(given, _)| **given == *name || **given == *"PATH")
    };
    let fresh: Vec<_> = active.filter(|(name, value, _)| !is_settled(name, value)).collect();
    for (name, value, bin) in fresh {
        if sandbox.provider() == Provider::Native && !make_usable(sandbox, &bin).await? {
            let name = sandbox.name();
            tell(format!(
                "{value} can be used from the sandbox's next start: `belljar stop {name}`"
            ));
        }
        command.spec.search_first.push((&bin).into());
        command = command.env(name, value);
    }
    Ok(command)
}

/// Only a start can show more of the host. It says no if that has to wait.
async fn make_usable(sandbox: &Sandbox, bin: &Path) -> Result<bool> {
    // A virtual environment in the workspace can be there while its interpreter is not.
    let Some(needed) = [bin.join("python"), bin.to_owned()].into_iter().find(|it| it.exists())
    else {
        return Ok(true);
    };
    let is_seen = async || Result::Ok(Files::of(sandbox)?.stat(&needed).await.is_ok());
    let was_running = sandbox.is_running()?;
    if was_running && is_seen().await? {
        return Ok(true);
    }
    let lock = sandbox.lock().await?;
    let mut record = Record::clone(&*sandbox.reload()?);
    // A start asks for the secrets again, which this caller need not have.
    let can_restart = record.spec.secrets().all(|secret| {
        belljar_storage::sealed::value_of(sandbox.host().store.root(), &secret).is_ok()
    });
    let activated = &mut record.caller.activated;
    activated.retain(|known| known != bin);
    activated.push(bin.to_owned());
    activated.drain(..activated.len().saturating_sub(MOST_REMEMBERED));
    sandbox.save(record)?;
    if !was_running {
        return Ok(true);
    }
    let is_idle = can_restart && sandbox.ask(&Call::StopIfIdle, Purpose::Running).await == Ok(true);
    if is_idle {
        sandbox.stop_under(lock.as_ref()).await?;
    }
    Ok(is_idle)
}
