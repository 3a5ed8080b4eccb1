//! Chooses the agent's sandbox, and gives it its options.

use std::path::Path;

use belljar_sandbox::{Host, Processes, Sandbox, new_record};
use belljar_spec::SandboxSpec;
use belljar_spec::project::FILE_NAME;
use belljar_storage::Record;
use belljar_wire::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

const LONGEST_PART: usize = 24;

/// The same for each start in one project, so that the home lasts.
pub(super) fn default_name(host: &Host, agent: &str, given: &SandboxSpec) -> Result<String> {
    let spec = new_record(host, given.clone(), false)?.spec;
    let folder = spec.workspace.clone().or(std::env::current_dir().ok()).unwrap_or_default();
    // A sandbox cannot move to another provider or image.
    let site = serde_json::Value::from(
        spec.only(|it| it.is_of_provider() || it.name == "image")?.options()?,
    );
    let digest = Sha256::digest(format!("{}\n{site}", folder.display()));
    let part = |text: &str| -> String {
        let plain = text.chars().filter(|it| it.is_ascii_alphanumeric() || "._-".contains(*it));
        plain.take(LONGEST_PART).collect()
    };
    let project = part(&folder.file_name().unwrap_or_default().to_string_lossy());
    Ok(format!("{}-{project}-{:02x}{:02x}{:02x}", part(agent), digest[0], digest[1], digest[2]))
}

pub(super) fn find(host: &Host, name: &str) -> Result<Option<Sandbox>> {
    match Sandbox::open(host, name) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Whether anything runs, but for what finished commands have left behind.
pub(super) async fn is_busy(sandbox: &Sandbox) -> Result<bool> {
    Ok(Processes::running(sandbox).await?.iter().any(|process| process.left_by.is_none()))
}

/// The sandbox's options without those that the last start `added`, and with those `given`.
pub(super) fn kept_options(
    sandbox: &Sandbox,
    added: &SandboxSpec,
    given: &SandboxSpec,
) -> Result<SandboxSpec> {
    let mut kept = sandbox.record().spec.clone();
    let here = std::env::current_dir().ok().filter(|_| given.workspace.is_none());
    if let Some((own, here)) =
        kept.workspace.as_ref().zip(here).filter(|(own, here)| !here.starts_with(own))
    {
        let (name, own, here) = (sandbox.name(), own.display(), here.display());
        let message = format!("the sandbox {name} works in {own}, and you are in {here}");
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("choose another name"));
    }
    kept.allow_host.retain(|host| !added.allow_host.contains(host));
    kept.secret.retain(|secret| !added.secret.contains(secret));
    // So that the project's files are read again.
    kept.sealed.retain(|file| !file.ends_with(Path::new(FILE_NAME)));
    kept.overlaid_with(given)
}

/// Makes or changes the sandbox, and starts it. Also says whether it was running already.
pub(super) async fn start(host: &Host, name: &str, record: Record) -> Result<(Sandbox, bool)> {
    let sandbox = match find(host, name)? {
        Some(sandbox) => sandbox,
        None => return Ok((Sandbox::create(host, name, record).await?, false)),
    };
    let at_start = |spec: &SandboxSpec| {
        SandboxSpec { label: Vec::new(), sealed: Vec::new(), ..spec.clone() }.without_live_network()
    };
    let (old, new) = (at_start(&sandbox.record().spec), at_start(&record.spec));
    if let Some(option) = old.first_difference(&new)?.or(new.first_difference(&old)?) {
        if is_busy(&sandbox).await? {
            let message = format!("the sandbox {name} is in use, and its {option} is different");
            let hint =
                format!("choose another with --name, or end its work with `belljar stop {name}`");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint(hint));
        }
        sandbox.stop().await?;
    }
    sandbox.replace_options(record.spec, record.caller).await?;
    let was_running = sandbox.is_running()?;
    sandbox.start().await.map(|()| (sandbox, was_running))
}
