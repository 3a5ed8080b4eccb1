//! `serve`

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use belljar::network::parse_listen;
use belljar::tools::ToolOptions;
use belljar::units::Time;
use belljar::{Belljar, Error, Result, SandboxSpec};
use belljar_http::{Address, Listener, Policy, Site, Tls, Token};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Context;
use crate::report::{Format, SUCCESS};

/// Each client needs a few.
const ENOUGH_DESCRIPTORS: u64 = 65_536;

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; clients need the token
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:2355")]
    #[arg(value_parser = parse_listen)]
    listen: SocketAddr,

    /// Listen on a Unix socket that only you can use
    #[arg(long, value_name = "PATH", conflicts_with = "listen")]
    socket: Option<PathBuf>,

    /// Speak TLS, with this PEM chain; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", conflicts_with = "socket")]
    tls_cert: Option<PathBuf>,

    /// The chain's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// A TOML file of what clients may use [default: private native sandboxes only]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Give clients all of your own rights on this host
    #[arg(long, conflicts_with = "policy")]
    unrestricted: bool,

    /// End as soon as stdin does, and ignore Ctrl-C: for a program's private server
    #[arg(long)]
    until_stdin_closes: bool,

    /// How long requests have to finish at a shutdown
    #[arg(long, value_name = "TIME", default_value = "10s")]
    drain_timeout: Time,

    /// What is logged on stderr, as JSON lines; info is each request
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: Level,

    #[command(flatten)]
    tools: ToolOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Off,
    Error,
    Warn,
    Info,
}

/// What tells the server to end.
pub(super) struct Endings {
    terminate: Signal,
    from_terminal: [Signal; 2],
    stdin: Option<oneshot::Receiver<()>>,
}

/// Only a server pays for the threads of its runtime.
pub(super) async fn on_threads(
    serve: impl Future<Output = Result<u8>> + Send + 'static,
) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::os("start", cause))?;
    let served = runtime.spawn(serve).await;
    runtime.shutdown_background();
    served.map_err(|cause| Error::os("serve", cause))?
}

impl Serve {
    pub async fn run(self, context: &Context) -> Result<u8> {
        on_threads(self.serve(context.belljar.clone(), context.format)).await
    }

    async fn serve(self, belljar: Belljar, format: Format) -> Result<u8> {
        let state = belljar.state_folder();
        let policy = match &self.policy {
            Some(path) => Policy::read(path, state)?,
            None if self.unrestricted => Policy::unrestricted(),
            None => Policy::closed(state)?,
        };
        let socket = self.socket.map(std::path::absolute).transpose();
        let socket = socket.map_err(|cause| Error::os("find the socket", cause))?;
        let certificate = self.tls_cert.iter().chain(&self.tls_key);
        for path in own_files(&self.tools)?.iter().chain(&socket).chain(certificate) {
            policy.keep_from_clients(path)?;
        }
        let named = Token::from_environment()?;
        let token_file = (named.is_none() && socket.is_none()).then(|| state.join("token"));
        let token = named.or(token_file.as_deref().map(Token::from_file).transpose()?);
        let address = socket.clone().map_or(Address::Tcp(self.listen), Address::Socket);
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::read(&chain, &key));

        let endings = Endings::watch(self.until_stdin_closes);
        let mut endings = endings.map_err(|cause| Error::os("watch signals", cause))?;
        raise_descriptor_limit();
        let listener = Listener::bind(&address, tls.transpose()?)?;
        let server = Site::new(belljar, policy, self.tools, token, &listener)?;
        self.log.start();
        announce(&listener, socket.as_deref(), token_file.as_deref(), format);
        tokio::select! {
            never = belljar_http::serve(&server, listener) => match never {},
            () = endings.next() => tracing::info!("shutting down"),
        }
        let patience = tokio::time::timeout(self.drain_timeout.0, endings.next());
        server.shut_down(async { drop(patience.await) }).await;
        // The parent that made it for the socket is gone.
        let folder = socket.as_deref().and_then(Path::parent).filter(|_| self.until_stdin_closes);
        let is_ours = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"belljar-");
        let _ = folder.filter(|it| it.file_name().is_some_and(is_ours)).map(std::fs::remove_dir);
        Ok(SUCCESS)
    }
}

/// Whoever could change one of these could have the host run a program, or erase their tracks.
fn own_files(tools: &ToolOptions) -> Result<Vec<PathBuf>> {
    let sealed = tools.seal_files(SandboxSpec::new())?.sealed;
    let sealed = sealed.iter().filter_map(|path| std::path::absolute(path).ok());
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let searched = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    Ok(sealed.chain(searched).chain(std::env::current_exe()).collect())
}

/// The one line on stdout, which says that clients can connect.
fn announce(listener: &Listener, socket: Option<&Path>, token_file: Option<&Path>, format: Format) {
    let (address, scheme) = (listener.tcp_address(), listener.scheme());
    let url = address.map(|address| format!("{scheme}://{address}"));
    let [socket, token_file] = [socket, token_file].map(|it| it.map(|it| it.display().to_string()));
    tracing::info!(url, socket, token_file, "listening");
    if scheme == "http" && address.is_some_and(|address| !address.ip().to_canonical().is_loopback())
    {
        tracing::warn!(
            "tokens and data cross the network unencrypted: use --tls-cert, or a TLS proxy"
        );
    }
    let ready = json!({ "url": url, "socket": socket, "token_file": token_file });
    let line = match format {
        Format::Json => ready.to_string(),
        Format::Text => url.or(socket).unwrap_or_default(),
    };
    // Other commands exit at once when their reader has gone. This one has a socket to remove.
    let _ = writeln!(io::stdout(), "{line}");
}

pub(super) fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(ENOUGH_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        // If this fails, fewer clients fit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

impl Level {
    fn start(self) {
        let level = match self {
            Self::Off => LevelFilter::OFF,
            Self::Error => LevelFilter::ERROR,
            Self::Warn => LevelFilter::WARN,
            Self::Info => LevelFilter::INFO,
        };
        let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
        // Libraries' own lines can quote what clients sent.
        let own = Targets::new().with_target("belljar", level);
        let lines = lines.with_writer(io::stderr).log_internal_errors(false);
        tracing_subscriber::registry().with(lines).with(own).init();
    }
}

impl Endings {
    pub(super) fn watch(follows_stdin: bool) -> io::Result<Self> {
        let stdin = follows_stdin.then(|| {
            let (open, closed) = oneshot::channel();
            std::thread::spawn(move || {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                drop(open);
            });
            closed
        });
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            from_terminal: [signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?],
            stdin,
        })
    }

    /// Once stdin has closed it always completes at once: nobody is left to wait for.
    pub(super) async fn next(&mut self) {
        let [interrupt, hang_up] = &mut self.from_terminal;
        let other = async {
            match &mut self.stdin {
                Some(closed) if closed.is_terminated() => {}
                Some(closed) => drop(closed.await),
                None => tokio::select! { _ = interrupt.recv() => {}, _ = hang_up.recv() => {} },
            }
        };
        tokio::select! { _ = self.terminate.recv() => {}, () = other => {} }
    }
}
