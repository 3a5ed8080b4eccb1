//! `allow` and `deny`.

use std::time::{Duration, SystemTime};

use belljar::network::WaitingHost;
use belljar::units::Time;
use belljar::{Result, SandboxSpec, SandboxState};
use serde_json::json;

use super::Context;
use crate::report;

#[derive(clap::Args)]
pub struct Allow {
    /// The sandbox
    name: String,
    /// Each as for --allow-host [default: list the hosts that wait under --ask]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Add them to the belljar.toml of the sandbox's workspace too
    #[arg(long, requires = "hosts")]
    save: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    /// The sandbox
    name: String,
    /// Allowed hosts, or ones that wait under --ask
    #[arg(value_name = "HOST", required = true)]
    hosts: Vec<String>,
}

impl Allow {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Self { name, hosts, save } = self;
        let sandbox = context.belljar.open(&name)?;
        if hosts.is_empty() {
            let waiting = sandbox.waiting_hosts().await?;
            return context.format.print(&waiting, || table(&waiting));
        }
        let saved_in = match save {
            true => Some(sandbox.allow_and_save_hosts(&hosts).await?),
            false => sandbox.allow_hosts(&hosts).await.map(|()| None)?,
        };
        let each = hosts.iter().flat_map(|text| text.split(','));
        if each.fold(SandboxSpec::new(), SandboxSpec::allow_host).takes_effect_at_start()
            && sandbox.describe()?.state == SandboxState::Running
        {
            report::note(format!("a new IP address is reached only after `belljar stop {name}`"));
        }
        let text = saved_in.as_ref().map(|file| format!("Saved in {}", file.display()));
        let value = json!({ "allowed": hosts, "saved_in": saved_in });
        context.format.print(&value, || text.unwrap_or_default())
    }
}

impl Deny {
    pub async fn run(self, context: &Context) -> Result<u8> {
        context.belljar.open(&self.name)?.deny_hosts(&self.hosts).await?;
        context.format.print(&json!({ "denied": self.hosts }), String::new)
    }
}

fn table(waiting: &[WaitingHost]) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let row = |it: &WaitingHost| {
        let left = Duration::from_millis(it.expires_at_ms).saturating_sub(now).as_secs();
        [it.host.clone(), it.connections.to_string(), Time(Duration::from_secs(left)).to_string()]
    };
    report::table(["WAITING HOST", "CONNECTIONS", "TIME LEFT"], waiting.iter().map(row))
}
