//! What is generated from the command line's own description.

use std::path::PathBuf;

use belljar::{Error, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Context;
use crate::Arguments;
use crate::report::SUCCESS;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    folder: PathBuf,
}

impl Completions {
    pub fn run(self, context: &Context) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut public_commands(), "belljar", &mut script);
        let script = String::from_utf8_lossy(&script);
        context.format.print(&json!({ "script": script }), || script.trim_end().to_owned())
    }
}

impl Man {
    pub fn run(self) -> Result<u8> {
        clap_mangen::generate_to(public_commands(), &self.folder)
            .map_err(|cause| Error::io("write to", &self.folder, cause))?;
        Ok(SUCCESS)
    }
}

/// The generators of completions would offer hidden commands too.
fn public_commands() -> clap::Command {
    let all = Arguments::command();
    let public = clap::Command::new("belljar")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .disable_help_subcommand(true)
        .args(all.get_arguments().cloned())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
    described(public)
}

/// A subcommand's arguments are added only when it is used, to start sooner. A flattened struct's
/// comment then replaces the subcommand's own description, so this puts each one back.
pub fn described(mut command: clap::Command) -> clap::Command {
    let about = command.get_about().cloned().unwrap_or_default();
    // For its effect: it adds this command's arguments, and not those of its subcommands.
    command.render_usage();
    command.about(about).long_about(None).mut_subcommands(described)
}
