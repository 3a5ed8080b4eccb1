//! The inner end of the network probes. Belljar plays it itself, because a sandbox need not have
//! any program that speaks TCP.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};

use belljar_wire::{Error, Result};

use super::trial::SAMPLE;
use crate::Command;

/// The hidden subcommand that calls [`run`].
pub const SUBCOMMAND: &str = "__peer";

/// A command that calls [`run`] inside. The program that starts commands there is Belljar.
pub(super) fn command(arguments: &[&str]) -> Command {
    Command::new("/proc/self/exe").arg(SUBCOMMAND).args(arguments)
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
