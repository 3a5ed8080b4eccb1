//! `port`, and the ports of `run --publish`.

use std::net::SocketAddr;
use std::str::FromStr;

use belljar::network::{PublishedPort, TemporaryPort, parse_listen, parse_port};
use belljar::{Result, Sandbox};
use serde_json::json;

use super::Context;
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Publish a sandbox's port on the host and print its URL, or list the published ports
    Port(Port),
}

#[derive(clap::Args)]
pub struct Port {
    /// The sandbox
    name: String,

    /// The port inside
    #[arg(value_parser = parse_port)]
    port: Option<u16>,

    /// Where the host listens [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDR:PORT", requires = "port", value_parser = parse_listen)]
    listen: Option<SocketAddr>,

    /// Stop publishing the port
    #[arg(long, requires = "port", conflicts_with = "listen")]
    close: bool,
}

/// `[[ADDR:]HOST_PORT:]PORT`
#[derive(Clone)]
pub struct Publish {
    port: u16,
    listen: Option<SocketAddr>,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Self::Port(Port { name, port, listen, close }) = self;
        let ports = context.belljar.open(&name)?.ports()?;
        let published = match (port, listen) {
            (None, _) => {
                let all = ports.list().await?;
                return context.format.print(&all, || table(&all));
            }
            (Some(port), _) if close => {
                ports.close(port).await?;
                return context.format.print(&json!({ "closed": port }), String::new);
            }
            (Some(port), Some(address)) => ports.publish_at(port, address).await?,
            (Some(port), None) => ports.publish(port).await?,
        };
        published.warning().inspect(|warning| report::note(warning));
        context.format.print(&published, || published.url.clone())
    }
}

/// Publishes ports until the result is dropped, and says where.
pub async fn publish(sandbox: &Sandbox, wanted: &[Publish]) -> Result<Vec<TemporaryPort>> {
    let mut held = Vec::new();
    for Publish { port, listen } in wanted {
        let temporary = sandbox.ports()?.publish_temporarily(*port, *listen).await?;
        report::note(format!("port {port} is at {}", temporary.published.url));
        temporary.published.warning().inspect(|warning| report::note(warning));
        held.push(temporary);
    }
    Ok(held)
}

fn table(ports: &[PublishedPort]) -> String {
    let row = |published: &PublishedPort| {
        let state = if published.listening { "listening" } else { "not listening" };
        let PublishedPort { port, url, address, .. } = published;
        [port.to_string(), url.clone(), address.to_string(), state.to_owned()]
    };
    report::table(["PORT", "URL", "ADDRESS", "STATE"], ports.iter().map(row))
}

impl FromStr for Publish {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.rsplit_once(':') {
            Some((listen, port)) => {
                Self { port: parse_port(port)?, listen: Some(parse_listen(listen)?) }
            }
            None => Self { port: parse_port(text)?, listen: None },
        })
    }
}
