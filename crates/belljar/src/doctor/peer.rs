//! The inner end of the network probes. Belljar plays it itself, because a sandbox need not have
//! any program that speaks TCP.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};

use belljar_wire::{Capability, Error, Result};

use super::trial::{SAMPLE, Trial};
use crate::{Command, Sandbox, SandboxSpec};

/// The hidden subcommand that calls [`run`].
pub const SUBCOMMAND: &str = "__peer";
const PLACE: &str = "/doctor/belljar";

/// A new sandbox that can read the binary, and the command that calls [`run`] in it.
pub(super) async fn prepare(
    trial: &Trial,
    adjust: impl FnOnce(SandboxSpec) -> SandboxSpec,
) -> Result<(Sandbox, Command)> {
    let binary = trial.plain.belljar().binary(&SandboxSpec::new())?;
    let (sandbox, program) = if trial.plain.supports(Capability::Mounts) {
        (trial.sandbox(|spec| adjust(spec).read(binary, PLACE)).await?, PLACE.into())
    } else {
        (trial.sandbox(adjust).await?, binary)
    };
    Ok((sandbox, Command::new(program).arg(SUBCOMMAND)))
}

pub async fn run(arguments: &[String]) -> Result<()> {
    match arguments {
        [role] if role == "serve" => serve().map_err(|cause| Error::os("serve", cause)),
        _ => Err(Error::invalid("only `belljar doctor` uses this command")),
    }
}

/// Prints a free port, and greets whoever connects to it first.
fn serve() -> std::io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    std::io::stdout().write_all(format!("{}\n", listener.local_addr()?.port()).as_bytes())?;
    listener.accept()?.0.write_all(SAMPLE.as_bytes())
}
