//! `doctor`.

use belljar::doctor::{Finding, Report, peer};
use belljar::text::printable;
use belljar::{Result, SandboxSpec};

use super::Context;
use crate::report;

const NO_SANDBOX_STARTS: u8 = 1;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Try each capability on this machine, and say how to fix what is missing
    Doctor(Box<Doctor>),
    #[command(name = peer::SUBCOMMAND, hide = true)]
    Peer { arguments: Vec<String> },
}

#[derive(clap::Args)]
#[command(mut_args(hide_unused))]
pub struct Doctor {
    #[command(flatten)]
    spec: SandboxSpec,
}

/// The others are accepted, so that the options of `create` can be tried as they are.
fn hide_unused(option: clap::Arg) -> clap::Arg {
    let name = option.get_id().as_str();
    let is_used = SandboxSpec::declared(name).is_some_and(|it| it.is_of_provider())
        || ["config", "json"].contains(&name);
    option.hide(!is_used)
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::Doctor(doctor) => {
                let found = context.belljar.doctor(doctor.spec).await?;
                context.format.print(&found, || describe(&found))?;
                Ok(if found.is_usable() { report::SUCCESS } else { NO_SANDBOX_STARTS })
            }
            Self::Peer { arguments } => peer::run(&arguments).map(|()| report::SUCCESS),
        }
    }
}

/// A row for each capability. Causes and fixes are long and often shared, so they follow as notes.
fn describe(found: &Report) -> String {
    let mut problems: Vec<&Finding> = Vec::new();
    let rows = found.capabilities.iter().map(|(capability, finding)| {
        if finding.available {
            return [capability.to_string(), "yes".to_owned(), finding.detail.clone()];
        }
        let index = problems.iter().position(|known| *known == finding).unwrap_or_else(|| {
            problems.push(finding);
            problems.len() - 1
        });
        [capability.to_string(), "no".to_owned(), format!("see [{}]", index + 1)]
    });
    let mut text = report::table(["CAPABILITY", "WORKS", "DETAIL"], rows);
    for (number, problem) in (1..).zip(problems) {
        text += &format!("\n\n[{number}] {}", printable(&problem.detail));
        if let Some(fix) = &problem.fix {
            text += &format!("\n    fix: {}", printable(fix));
        }
    }
    text
}
