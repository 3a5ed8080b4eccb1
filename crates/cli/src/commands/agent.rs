use std::ffi::OsString;

use belljar::agent::{self, AgentInfo};
use belljar::{Capability, Command, Options, ProcessInfo, Result, Sandbox, SandboxSpec};

use super::{Context, network};
use crate::options::{Capture, ProgramOptions};
use crate::report::{self, Format};
use crate::{foreground, terminal};

const NOT_FOUND: u8 = 127;
/// Tells an agent from the other processes of its sandbox.
const MARK: &str = "agent";
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Agent {
    /// Such as claude or codex [default: list them]
    agent: Option<String>,

    /// The agent's own arguments
    #[arg(value_name = "ARGS", last = true, requires = "agent")]
    arguments: Vec<OsString>,

    /// Use the sandbox that has this name, or make it [default: one for this agent and project]
    #[arg(long)]
    name: Option<String>,

    /// Publish a port on the host's loopback while the agent runs
    #[arg(short, long, value_name = "[HOST_PORT:]PORT")]
    publish: Vec<network::Publish>,

    #[command(flatten)]
    spec: SandboxSpec,

    #[command(flatten)]
    options: ProgramOptions,

    #[command(flatten)]
    capture: Capture,
}

impl Agent {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Some(preset) = &self.agent else { return list(context) };
        self.spec.check_can_run(self.options.tty)?;
        let (sandbox, agent) =
            context.belljar.prepare_agent(preset, self.name.as_deref(), self.spec).await?;
        sandbox.warnings().await.iter().chain(agent.notes()).for_each(report::note);
        let command = self.options.shared.clone().apply(agent.command().args(&self.arguments));
        let command = self.capture.apply(command);

        let run = async {
            let published = network::publish(&sandbox, &self.publish).await?;
            let status = attend(&sandbox, command, &self.options, context.format).await;
            futures_util::future::join_all(published.into_iter().map(|port| port.close())).await;
            status
        };
        let Some(status) = run.await.transpose() else { return Ok(report::SUCCESS) };
        if let (Ok(NOT_FOUND), Some(install)) = (&status, agent.install_command()) {
            report::note(format!("if {preset} is not installed, run `{install}`"));
        }
        conclude(&sandbox).await;
        status
    }
}

/// There is no status if the user has left it running.
async fn attend(
    sandbox: &Sandbox,
    command: Command,
    options: &ProgramOptions,
    format: Format,
) -> Result<Option<u8>> {
    let can_detach = format == Format::Text
        && !(options.no_tty || options.no_stdin)
        && terminal::is_interactive()
        && [Capability::Pty, Capability::Processes].into_iter().all(|it| sandbox.supports(it));
    if !can_detach {
        return foreground::run(sandbox, command, options, format).await.map(Some);
    }
    let outcome = foreground::attach::start(sandbox, command.note(MARK)).await?;
    Ok(outcome.inspect(report::note_intervention).map(|outcome| outcome.shell_status()))
}

fn list(context: &Context) -> Result<u8> {
    let agents: Vec<_> =
        agent::list().into_iter().filter_map(|it| it.map_err(report::note).ok()).collect();
    let row = |it: &AgentInfo| [it.name.clone(), it.description.clone(), it.keys.join(", ")];
    context
        .format
        .print(&agents, || report::table(["NAME", "AGENT", "KEYS"], agents.iter().map(row)))
}

/// In place of attaching to an agent that has ended, says how it did. Returns its status.
pub async fn report_if_ended(sandbox: &Sandbox, id: Option<&str>) -> Option<u8> {
    let all = sandbox.processes().ok()?.list().await.ok()?;
    let agents = all.iter().filter(|it| it.note.as_deref() == Some(MARK));
    let last =
        agents.filter(|it| id.is_none_or(|id| it.id == id)).max_by_key(|it| it.started_at_ms);
    let ProcessInfo { id, outcome, .. } = last.filter(|it| it.outcome.has_ended())?;
    let (name, end) = (sandbox.name(), report::describe(outcome));
    report::note(format!(
        "the agent has ended ({end}); `belljar logs {name} {id}` shows its output"
    ));
    conclude(sandbox).await;
    Some(outcome.shell_status())
}

/// After an agent has ended. Nothing here takes the place of its status.
pub async fn conclude(sandbox: &Sandbox) {
    agent::finish(sandbox).await.unwrap_or_else(report::note);
    report::notes(sandbox.notices().await);
    summarise(sandbox).await.unwrap_or_else(report::note);
}

async fn summarise(sandbox: &Sandbox) -> Result<()> {
    let Ok(changes) = sandbox.changes() else {
        if is_direct(&sandbox.rights()?) {
            report::note(
                "there is no snapshot to compare the workspace with; next time add --undo",
            );
        }
        return Ok(());
    };
    let (changes, name) = (changes.diff().await?.changes(), sandbox.name());
    if changes.is_empty() {
        report::note("nothing has changed");
        return Ok(());
    }
    changes.iter().take(MOST_SHOWN).for_each(report::note);
    if changes.len() > MOST_SHOWN {
        report::note(format!("and {} more", changes.len() - MOST_SHOWN));
    }
    let next = match sandbox.has_undo_snapshot() {
        true => format!("or put it back with `belljar undo {name}`"),
        false => format!("then `belljar apply {name} --all` or `belljar discard {name}`"),
    };
    report::note(format!("review this with `belljar diff {name}`, {next}"));
    Ok(())
}

/// Whether it changes a folder of the user's, who has not said how to treat snapshots.
fn is_direct(options: &Options) -> bool {
    let is_read_only = options.get("read_only").is_some_and(|it| it == true);
    options.contains_key("workspace") && !options.contains_key("undo") && !is_read_only
}
