use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use belljar::deploy::{AppSpec, AppStatus};
use belljar::network::parse_listen;
use belljar::text::printable;
use belljar::units::Time;
use belljar::{Command, Result, SandboxSpec, with};

use super::source::SourceOptions;
use crate::commands::logs::LogView;
use crate::commands::{Context, Named};
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Deploy a folder as the app's new release, and print its URL
    Deploy(Box<Deploy>),
    /// Describe an app and check its health
    Status(Named),
    /// Print an app's output
    Logs {
        /// The sandbox
        name: String,

        #[command(flatten)]
        view: LogView,
    },
    /// Bring back the previous release
    Rollback(Named),
    /// Start the current release anew, whether it runs or was stopped
    #[command(visible_alias = "start")]
    Restart(Named),
    /// End an app, and keep its URL and its releases
    Stop(Named),
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    source: SourceOptions,

    /// A path that must answer with 2xx or 3xx [default: the port need only accept]
    #[arg(long, value_name = "PATH")]
    health: Option<String>,

    /// How long it has to become healthy [default: 60s]
    #[arg(long, value_name = "TIME")]
    health_timeout: Option<Time>,

    /// How long the old release has to finish its requests [default: 30s]
    #[arg(long, value_name = "TIME")]
    drain_timeout: Option<Time>,

    /// The time from SIGTERM to SIGKILL [default: 5s]
    #[arg(long, value_name = "TIME")]
    grace: Option<Time>,

    /// The port that it listens on, if it does not read PORT
    #[arg(long)]
    port: Option<u16>,

    /// Where the host listens [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_listen)]
    listen: Option<SocketAddr>,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, required = true)]
    words: Vec<OsString>,

    #[command(flatten)]
    spec: SandboxSpec,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let app = |name: &str| context.belljar.open(name)?.app();
        let status = match self {
            Self::Deploy(command) => return command.run(context).await,
            Self::Logs { name, view } => {
                let id = app(&name)?.process_id().await?;
                return view
                    .print(&context.belljar.open(&name)?.processes()?, &id, context.format)
                    .await;
            }
            Self::Status(Named { name }) => app(&name)?.status().await?,
            Self::Rollback(Named { name }) => app(&name)?.rollback().await?,
            Self::Restart(Named { name }) => app(&name)?.restart().await?,
            Self::Stop(Named { name }) => app(&name)?.stop().await?,
        };
        context.format.print(&status, || describe(&status))
    }
}

impl Deploy {
    async fn run(self, context: &Context) -> Result<u8> {
        let length = |time: Option<Time>| time.map(|time| time.0);
        let command = Command::new(&self.words[0]).args(&self.words[1..]);
        let mut app = AppSpec::new(with(command, length(self.grace), Command::grace));
        app = with(app, self.health, AppSpec::health);
        app = with(app, length(self.health_timeout), AppSpec::health_timeout);
        app = with(app, length(self.drain_timeout), AppSpec::drain_timeout);
        app = with(with(app, self.port, AppSpec::port), self.listen, AppSpec::listen);
        let name = &self.source.name;
        let status = context.belljar.deploy_app(name, self.spec, self.source.source(), app).await?;
        if self.listen.is_some() {
            let published = context.belljar.open(name)?.app()?.published().await?;
            published.and_then(|port| port.warning()).into_iter().for_each(report::note);
        }
        report::note(format!("release {} is serving", status.release));
        context.format.print(&status, || status.url.clone())
    }
}

fn describe(status: &AppStatus) -> String {
    let detail = |text: &Option<String>, lead: &str| {
        text.as_ref().map(|text| format!(" ({lead}{text})")).unwrap_or_default()
    };
    let deployed_at = UNIX_EPOCH + Duration::from_millis(status.deployed_at_ms);
    let rows = [
        ("url", status.url.clone()),
        ("release", status.release.clone() + &detail(&status.previous_release, "before it: ")),
        ("deployed", humantime::format_rfc3339_seconds(deployed_at).to_string()),
        ("state", status.state.to_string()),
        ("health", status.health.to_string() + &detail(&status.health_detail, "")),
        ("restarts", status.restarts.to_string()),
    ];
    rows.map(|(name, value)| format!("{name:10}{}", printable(&value))).join("\n")
}
