//! Other MCP servers, as tools for programs.

mod config;
mod entry;
mod filter;
mod http;
mod launch;
mod placeholders;
mod process;
mod remote_tool;

use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_sandbox::Sandbox;
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::future::join_all;
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::time::timeout;

use self::entry::{Address, Entry};
use self::filter::ToolFilter;
use self::launch::{Launch, Reach};
use self::process::Process;
use self::remote_tool::Link;
use crate::tools::{Policy, Tool, Tools};

/// Room for a value at its limit, as text and again as structured content.
const LONGEST_MESSAGE: usize = 64 << 20;
const FAREWELL: Duration = Duration::from_secs(1);

/// The MCP servers of one `mcpServers` file. They run on the host, with credentials that no program
/// sees, until this is closed or dropped.
#[derive(Debug, Default)]
pub struct Servers {
    running: Vec<Server>,
    failed: Vec<(String, Error)>,
}

#[derive(Debug)]
struct Server {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
    link: Link,
    tools: Vec<Tool>,
}

impl Servers {
    /// Starts them all at once, and gives each `patience` to list its tools. Only a file that
    /// cannot be read is an error: see [`add_to`](Self::add_to). A server whose entry leads to code
    /// that `sandbox` can write is not started.
    pub async fn start(
        file: impl AsRef<Path>,
        sandbox: impl AsRef<Sandbox>,
        patience: Duration,
    ) -> Result<Self> {
        let sandbox = sandbox.as_ref();
        let record = sandbox.record();
        let reach = &Reach {
            writable: record.spec.writable_host_paths(),
            sealed: &record.spec.sealed,
            refuge: sandbox.host().store.root().join("servers"),
        };
        let start = async |(name, entry): (String, Result<Entry>)| {
            let started = async { Server::start(&name, entry?, reach, patience).await }.await;
            started.map_err(|error| {
                (name.clone(), error.context(format_args!("the MCP server {name} did not start")))
            })
        };
        let mut servers = Self::default();
        for started in join_all(config::read(file.as_ref())?.into_iter().map(start)).await {
            match started {
                Ok(server) => servers.running.push(server),
                Err(failure) => servers.failed.push(failure),
            }
        }
        Ok(servers)
    }

    /// The host files that direct these servers, which a sandbox must not change.
    #[doc(hidden)]
    pub fn files(file: &Path) -> Vec<PathBuf> {
        // A pipe can be read only once, and `start` reports what is wrong with a file.
        if !file.is_file() {
            return Vec::new();
        }
        let entries = config::read(file).unwrap_or_default().into_iter();
        let named = entries.filter_map(|(_, entry)| match entry.ok()?.address {
            Address::Program(program) => program.variables_file,
            Address::Http { .. } => None,
        });
        named.filter(|file| file.is_file()).chain([file.to_owned()]).collect()
    }

    /// Adds the tool `t` of the server `s` as `s_t`. Returns what is missing: each server that did
    /// not start, and each tool whose name was taken. `policy` is the one that `tools` will get,
    /// which may then still name the tools of a server that did not start.
    #[must_use]
    pub fn add_to(&self, tools: &mut Tools, policy: &Policy) -> Vec<Error> {
        let mut missing = Vec::new();
        for Server { link, tools: listed, .. } in &self.running {
            let clashes = listed.iter().filter_map(|tool| tools.add(tool.clone()).err());
            let context = format!("a tool of the MCP server {} is left out", link.server);
            missing.extend(clashes.map(|error| error.context(&context)));
        }
        for (server, error) in &self.failed {
            for name in policy.named_tools().filter(|it| it.starts_with(&format!("{server}_"))) {
                // A name that is taken needs no stand-in.
                let _ = tools.add(Tool::unavailable(name, error.clone()));
            }
            missing.push(error.clone());
        }
        missing
    }

    /// Lets them end in good order.
    pub async fn close(self) {
        join_all(self.running.into_iter().map(Server::close)).await;
    }
}

impl Server {
    /// A server of the protocol's current revision may refuse `initialize`. That is tried first, since
    /// older ones hang or end when they are asked anything else.
    async fn start(
        name: &str,
        entry: Entry,
        reach: &Reach<'_>,
        patience: Duration,
    ) -> Result<Self> {
        match Self::open(name, &entry, reach, ClientLifecycleMode::Initialize, patience).await {
            Err(refusal) if refusal.code() == ErrorCode::FeatureNotSupported => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let mode = ClientLifecycleMode::Discover { preferred_versions };
                Self::open(name, &entry, reach, mode, patience).await.map_err(|error| {
                    match error.code() {
                        ErrorCode::FeatureNotSupported => {
                            refusal.with_code(ErrorCode::ProviderUnavailable)
                        }
                        _ => error,
                    }
                })
            }
            opened => opened,
        }
    }

    async fn open(
        name: &str,
        Entry { address, filter }: &Entry,
        reach: &Reach<'_>,
        mode: ClientLifecycleMode,
        patience: Duration,
    ) -> Result<Self> {
        match address {
            Address::Program(program) => {
                let (process, output, input) = Process::start(&Launch::plan(program, reach)?)?;
                let lines = AsyncRwTransport::new_client(output, input);
                let lines = lines.with_max_line_length(LONGEST_MESSAGE);
                match Self::greet(name, lines, filter, mode, patience).await {
                    Ok(server) => Ok(Self { process: Some(process), ..server }),
                    Err(error) if error.code() != ErrorCode::ProviderUnavailable => Err(error),
                    Err(error) => Err(process.explain(error).await),
                }
            }
            Address::Http { url, headers } => {
                let greeted =
                    Self::greet(name, http::transport(url, headers)?, filter, mode, patience).await;
                // Some servers take their key in the URL.
                let origin = url.origin().ascii_serialization();
                greeted.map_err(|it| {
                    Error::new(it.code(), it.message().replace(url.as_str(), &origin))
                })
            }
        }
    }

    async fn greet(
        name: &str,
        transport: impl Transport<RoleClient> + 'static,
        filter: &ToolFilter,
        mode: ClientLifecycleMode,
        patience: Duration,
    ) -> Result<Self> {
        let failed = |cause: String| Error::new(ErrorCode::ProviderUnavailable, cause);
        let identity = Implementation::new("belljar", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), identity)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let greeted = async {
            let service = client.serve_with_lifecycle(transport, mode).await.map_err(ungreeted)?;
            let listed = service.list_all_tools().await.map_err(|it| failed(it.to_string()))?;
            filter.check_against(&listed.iter().map(|tool| &*tool.name).collect::<Vec<_>>())?;
            let listed = listed.into_iter().filter(|tool| filter.admits(&tool.name));
            let (server, peer) = (name.to_owned(), service.peer().clone());
            let link = Link { server, peer, in_use: Default::default() };
            let tools = listed.map(|tool| link.tool(tool)).collect();
            Ok(Self { service, process: None, link, tools })
        };
        timeout(patience, greeted).await.map_err(|_| {
            let patience = humantime::format_duration(patience);
            Error::new(ErrorCode::Timeout, format!("it did not answer within {patience}"))
        })?
    }

    async fn close(mut self) {
        let _ = timeout(FAREWELL, self.link.in_use.write()).await;
        let _ = self.service.close_with_timeout(FAREWELL).await;
        if let Some(process) = self.process {
            process.end().await;
        }
    }
}

/// `FeatureNotSupported` stands for a refusal, which another greeting may not meet.
fn ungreeted(cause: ClientInitializeError) -> Error {
    match cause {
        // Its own text names the transport's Rust type.
        ClientInitializeError::TransportError { error, .. } => {
            let is_broken_pipe = error.error.is::<std::io::Error>();
            let code = match is_broken_pipe {
                true => ErrorCode::ProviderUnavailable,
                false => ErrorCode::FeatureNotSupported,
            };
            Error::new(code, error.error.to_string())
        }
        ClientInitializeError::ConnectionClosed(_) => {
            Error::new(ErrorCode::ProviderUnavailable, cause.to_string())
        }
        refused => Error::new(ErrorCode::FeatureNotSupported, refused.to_string()),
    }
}
