//! The `ssh` provider: the system's `ssh`, and one upload of each build of Belljar.

use std::path::Path;

use belljar_base::blocking;
use belljar_spec::SandboxSpec;
use belljar_wire::{Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Engine;
use super::pipe::Pipe;
use crate::remote::bundle::{self, Bundle};
use crate::remote::{GUEST_ARGUMENT, unavailable};

/// Nobody is there to answer a prompt, and nothing of the user's is lent to the far host.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "ConnectTimeout=30",
];
const MISSING: &str = "belljar is missing on ";
const UPLOADED: &str = "belljar is uploaded";

pub(super) fn check(spec: &SandboxSpec) -> Result<()> {
    let host = spec.host.as_deref().unwrap_or_default();
    match host.starts_with('-') || host.contains(char::is_whitespace) {
        true => Err(Error::invalid(format!("--host {host:?} is not a destination for ssh"))
            .with_hint(
                "use [USER@]HOST or ssh://[USER@]HOST[:PORT], and put options in ~/.ssh/config",
            )),
        false => Ok(()),
    }
}

pub(super) async fn open(engine: &Engine) -> Result<Pipe> {
    let (host, bundle) = (engine.spec.host.as_deref().unwrap_or_default(), engine.bundle()?);
    let folder = format!("d=\"${{XDG_CACHE_HOME:-$HOME/.cache}}/belljar/{}\"", bundle.key()?);
    let words = bundle::words(Path::new("$d"), bundle.has_loader());
    let program: Vec<_> = words.iter().map(|word| format!("\"{}\"", word.display())).collect();
    let start = format!(
        "{folder}; test -d \"$d\" && exec {} {GUEST_ARGUMENT}; echo \"{MISSING}$(uname -sm)\"",
        program.join(" ")
    );
    let mut pipe = run(host, &start)?;
    let Some(said) = pipe.listen().await else { return Ok(pipe) };
    let Some((_, system)) = said.rsplit_once(MISSING) else { return Err(pipe.failure().await) };
    match system.trim().split_once(' ') {
        Some(("Linux", architecture)) => bundle.check_runs_on(architecture, host)?,
        _ => return Err(unavailable(format!("{host} runs {}, not Linux", system.trim()))),
    }
    upload(host, bundle, &folder).await?;
    run(host, &start)
}

/// The folder appears whole. Of several uploads at once, the first wins.
async fn upload(host: &str, bundle: Bundle, folder: &str) -> Result<()> {
    let packed = blocking(move || {
        let mut archive = tar::Builder::new(Vec::new());
        bundle.pack(&mut archive, Path::new(""))?;
        archive.into_inner().map_err(|cause| Error::os("pack Belljar", cause))
    });
    let packed = packed.await?;
    let script = format!(
        "{folder}; t=\"$d.$$\"; umask 077; mkdir -p \"$t\" && tar -xof - -C \"$t\" && mv -T \"$t\" \"$d\"; \
         rm -rf \"$t\"; test -d \"$d\" && echo {UPLOADED}"
    );
    let mut pipe = run(host, &script)?;
    // If it has given up, it says why.
    let _ = pipe.socket().write_all(&packed).await;
    let _ = pipe.socket().shutdown().await;
    match pipe.listen().await {
        Some(said) if said.contains(UPLOADED) => Ok(()),
        _ => Err(pipe.failure().await.context("cannot upload Belljar")),
    }
}

/// `script` has no single quote, backslash or newline, so every login shell passes it on as it is.
fn run(host: &str, script: &str) -> Result<Pipe> {
    let mut ssh = Command::new("ssh");
    // A shared connection would bring the user's forwardings, or take their shells with it.
    ssh.args(["-T", "-a", "-k", "-x", "-S", "none"]);
    ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
    Pipe::to(ssh.args(["--", host, &format!("sh -c '{script}'")]), &format!("ssh {host}"))
}
