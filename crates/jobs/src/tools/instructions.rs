//! What a model is told about its sandbox.

use std::path::Path;

use belljar_sandbox::Sandbox;
use belljar_spec::{Mapping, SandboxSpec};
use belljar_wire::Capability;

use super::shown::{LONGEST_DESCRIPTION, size};

/// There are four lists that can be long, and the other lines need as much room as they do.
const LONGEST_LIST: usize = LONGEST_DESCRIPTION / 8;

/// Describes a sandbox as it is to the model that is to use its tools: its workspace, its network
/// and its limits.
pub fn instructions(sandbox: impl AsRef<Sandbox>) -> String {
    let sandbox = sandbox.as_ref();
    let record = sandbox.record();
    let spec = &record.spec;
    let mut lines = vec![isolation(sandbox).to_owned(), workspace(spec, &sandbox.workspace())];
    let places = |mappings: &[Mapping]| -> Vec<_> {
        mappings.iter().map(|mapping| spec.place_of(mapping).display().to_string()).collect()
    };
    lines.extend(listed("Also readable", places(&spec.read)));
    lines.extend(listed("Also writable", places(&spec.write)));
    lines.extend(listed("Hidden on purpose, so empty and read-only here", spec.hide.clone()));
    if sandbox.supports(Capability::Exec) {
        lines.push(commands(sandbox).to_owned());
        lines.push(network(spec));
        lines.extend(listed("Limits for the whole sandbox", limits(spec)));
    }
    lines.extend(
        spec.idle_timeout.map(|time| {
            format!("The sandbox stops when idle for {time}, and starts again on use.")
        }),
    );
    lines.extend(
        spec.ttl.map(|time| format!("All its processes are ended {time} after each start.")),
    );
    if record.is_temporary {
        let lost = if spec.workspace.is_some() { "Its private files" } else { "All its files" };
        lines.push(format!(
            "The sandbox is temporary. {lost} and its processes go when this session ends."
        ));
    }
    lines.join("\n")
}

fn isolation(sandbox: &Sandbox) -> &'static str {
    match (sandbox.supports(Capability::Isolation), sandbox.supports(Capability::Exec)) {
        (true, true) if sandbox.record().image.is_some() => {
            "These tools work in a Linux sandbox with a private, writable system. You can install \
             packages with its package manager, and sudo needs no password."
        }
        (true, true) => {
            "These tools work in a Linux sandbox. System folders are read-only, and commands have \
             no privileges. /tmp and ~ are private and writable."
        }
        (false, true) => "These tools work directly on the user's machine, with no isolation.",
        (_, false) => "These tools work on files only: no commands can be run.",
    }
}

fn workspace(spec: &SandboxSpec, path: &Path) -> String {
    let nature = match spec.workspace {
        None => "It is private: the user's own files are not in it.",
        Some(_) if spec.is_read_only() => "It is read-only.",
        Some(_) if spec.is_overlay() => "Changes to it are held until the user applies them.",
        Some(_) => "It is the user's real folder, so changes take effect at once.",
    };
    format!("The workspace is {}; relative paths start there. {nature}", path.display())
}

fn commands(sandbox: &Sandbox) -> &'static str {
    if sandbox.supports(Capability::Processes) {
        "Each command gets a new shell. Start servers and other long work with background: true."
    } else {
        "Each command gets a new shell. There are no background processes."
    }
}

fn network(spec: &SandboxSpec) -> String {
    if spec.is_offline() {
        return "The network is off, but for the sandbox's own localhost: nothing can be downloaded.".to_owned();
    }
    let secrets = spec.secret.iter().filter_map(|secret| secret.split('=').next()?.split_once('@'));
    let secrets =
        secrets.map(|(name, host)| format!("{host} (${name} is a placeholder that works there)"));
    let hosts = spec.allow_host.iter().cloned().chain(secrets).collect();
    if spec.asks() {
        let allowed = listed(" Allowed already", hosts).unwrap_or_default();
        return format!("A connection to a new host waits for the user to allow it.{allowed}");
    }
    listed("The network is off, but for localhost and these hosts", hosts)
        .unwrap_or_else(|| "The network is the host's.".to_owned())
}

fn limits(spec: &SandboxSpec) -> Vec<String> {
    let memory = spec.memory.map(|memory| format!("{} of memory", size(memory.0)));
    let cpus = spec.cpus.map(|cpus| format!("{cpus} CPUs"));
    let pids = spec.pids.map(|pids| format!("{pids} processes and threads"));
    [memory, cpus, pids].into_iter().flatten().collect()
}

fn listed(heading: &str, items: Vec<String>) -> Option<String> {
    let lengths = items.iter().scan(0, |length, item| {
        *length += item.len() + 2;
        Some(*length)
    });
    let (shown, rest) = items.split_at(lengths.take_while(|it| *it <= LONGEST_LIST).count());
    let more = (!rest.is_empty()).then(|| format!("{} more", rest.len()));
    let shown: Vec<_> = shown.iter().cloned().chain(more).collect();
    (!shown.is_empty()).then(|| format!("{heading}: {}.", shown.join(", ")))
}
