//! Probes of the network. Both ends of every connection are Belljar's own.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use belljar_sandbox::{Event, Exec, Output, Ports};
use belljar_spec::SandboxSpec;
use belljar_wire::{Error, Result};
use rustls::ServerConfig;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::peer;
use super::trial::{SAMPLE, Trial, confirm, failure, verdict};

pub(super) async fn ports(trial: &Trial) -> Result<String> {
    let (sandbox, peer) = peer::prepare(trial, |spec| spec).await?;
    let mut server = Exec::of(&sandbox)?.start(peer.arg("serve")).await?;
    let port = match server.next().await? {
        Event::Stdout(line) => String::from_utf8_lossy(line).trim().parse().ok(),
        _ => None,
    };
    let port = port.ok_or_else(|| failure("the check's server did not start"))?;
    let address = Ports::of(&sandbox)?.publish(port).await?.address;
    let mut greeting = [0; SAMPLE.len()];
    let heard = async { TcpStream::connect(address).await?.read_exact(&mut greeting).await };
    heard.await.map_err(|cause| Error::os(format_args!("read from {address}"), cause))?;
    verdict(greeting == SAMPLE.as_bytes(), "a server inside answers at a published port")
}

pub(super) async fn allow_hosts(trial: &Trial) -> Result<String> {
    let ((allowed, allowed_port), (other, other_port)) = (listen().await?, listen().await?);
    let host = format!("localhost:{allowed_port}");
    let (sandbox, peer) = peer::prepare(trial, |spec| spec.allow_host(host)).await?;
    let claim = "an allowed server answers and another does not";
    let is_greeted = |output: &Output| output.stdout.starts_with(SAMPLE.as_bytes());
    let tried = async {
        confirm(&sandbox, peer.clone().args(["listen", &allowed_port]), claim, is_greeted).await?;
        confirm(&sandbox, peer.args(["listen", &other_port]), claim, |it| !is_greeted(it)).await
    };
    tokio::select! {
        result = tried => result,
        Err(cause) = async { tokio::try_join!(greet(allowed), greet(other)) } => Err(broken(cause)),
    }
}

pub(super) async fn secrets(trial: &Trial) -> Result<String> {
    let (listener, port) = listen().await?;
    let folder = trial.folder("secret")?;
    let authority = folder.join("authority.pem");
    let acceptor = certify(&authority).map_err(broken)?;
    let adjust = |spec: SandboxSpec| {
        let host = format!("localhost:{port}");
        spec.secret_file(peer::SECRET, &host, folder.join(SAMPLE)).ca_file(authority)
    };
    let (sandbox, peer) = peer::prepare(trial, adjust).await?;

    let claim = "a server gets a secret that the program never sees";
    let is_ignorant = |output: &Output| {
        output.outcome.success() && !String::from_utf8_lossy(&output.stdout).contains(SAMPLE)
    };
    let (_, has_secret) = tokio::try_join!(
        confirm(&sandbox, peer.args(["present", &port]), claim, is_ignorant),
        async { hears_secret(listener, acceptor).await.map_err(broken) },
    )?;
    verdict(has_secret, claim)
}

async fn listen() -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(broken)?;
    let port = listener.local_addr().map_err(broken)?.port();
    Ok((listener, port.to_string()))
}

async fn greet(listener: TcpListener) -> io::Result<Infallible> {
    loop {
        listener.accept().await?.0.write_all(SAMPLE.as_bytes()).await?;
    }
}

/// Makes a certificate for `localhost`, and saves it for its client to trust.
fn certify(file: &std::path::Path) -> io::Result<TlsAcceptor> {
    let made =
        rcgen::generate_simple_self_signed(["localhost".into()]).map_err(io::Error::other)?;
    std::fs::write(file, made.cert.pem())?;
    let config = ServerConfig::builder_with_provider(belljar_network::tls::crypto())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
            builder.with_no_client_auth().with_single_cert(vec![made.cert.into()], key.into())
        });
    Ok(Arc::new(config.map_err(io::Error::other)?).into())
}

/// Answers one request, and says whether a header of it held the secret.
async fn hears_secret(listener: TcpListener, acceptor: TlsAcceptor) -> io::Result<bool> {
    let mut stream = BufReader::new(acceptor.accept(listener.accept().await?.0).await?);
    let mut head = String::new();
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    stream.shutdown().await?;
    Ok(head.contains(&format!(": {SAMPLE}\r\n")))
}

fn broken(cause: io::Error) -> Error {
    Error::os("run the check's server", cause)
}
