//! The inner end of the network probes. Belljar plays it itself, because a sandbox need not have
//! any program that speaks TCP.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use belljar_network::tls::client_trusting;
use belljar_network::tls::host_authorities;
use belljar_sandbox::{Command, Files, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_wire::{Capability, Error, Result};
use rustls::{ClientConnection, StreamOwned};

use super::trial::{SAMPLE, Trial, shell};

/// The hidden subcommand that calls [`run`].
pub const SUBCOMMAND: &str = "__peer";
/// The variable that holds the secret.
pub(super) const SECRET: &str = "DOCTOR_SECRET";
/// A policy drops packets without a word.
const LONGEST_VISIT: Duration = Duration::from_secs(3);
const PLACE: &str = "/doctor/belljar";

/// A new sandbox that can read the binary, and the command that calls [`run`] in it.
pub(super) async fn prepare(
    trial: &Trial,
    adjust: impl FnOnce(SandboxSpec) -> SandboxSpec,
) -> Result<(Sandbox, Command)> {
    if trial.plain.provider().is_remote() {
        let sandbox = trial.sandbox(adjust).await?;
        let program = bring_binary(&sandbox).await?;
        return Ok((sandbox, shell(r#"cd && exec "$@""#).args(program).arg(SUBCOMMAND)));
    }
    let binary = trial.plain.host().binary(&SandboxSpec::new())?;
    let (sandbox, program) = if trial.plain.supports(Capability::Mounts) {
        (trial.sandbox(|spec| adjust(spec).read(binary, PLACE)).await?, PLACE.into())
    } else {
        (trial.sandbox(adjust).await?, binary)
    };
    Ok((sandbox, Command::new(program).arg(SUBCOMMAND)))
}

/// Plays the part that the arguments name.
pub fn run(arguments: &[String]) -> Result<()> {
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let played = match words[..] {
        ["serve"] => serve(),
        ["welcome"] => welcome(),
        ["visit", address] => visit(address),
        ["listen", port] => listen(port),
        ["present", port] => present(port),
        _ => return Err(Error::invalid("only `belljar doctor` uses this command")),
    };
    played.map_err(|cause| Error::os(words[0], cause))
}

/// Prints a free port, and greets whoever connects to it first.
fn serve() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    io::stdout().write_all(format!("{}\n", listener.local_addr()?.port()).as_bytes())?;
    listener.accept()?.0.write_all(SAMPLE.as_bytes())
}

/// Prints where it listens on the pod's own address, and greets all who connect.
fn welcome() -> io::Result<()> {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname")?;
    let own = std::fs::read_to_string("/etc/hosts")?.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next()?.parse::<IpAddr>().ok().filter(|_| words.any(|word| word == name.trim()))
    });
    let listener = TcpListener::bind((own.ok_or(io::ErrorKind::AddrNotAvailable)?, 0))?;
    io::stdout().write_all(format!("{}\n", listener.local_addr()?).as_bytes())?;
    listener.incoming().try_for_each(|visitor| visitor?.write_all(SAMPLE.as_bytes()))
}

/// Prints the greeting of another sandbox's [`welcome`].
fn visit(address: &str) -> io::Result<()> {
    let address = address.parse().map_err(io::Error::other)?;
    print_greeting(TcpStream::connect_timeout(&address, LONGEST_VISIT)?)
}

/// Prints the greeting of the server at `port`.
fn listen(port: &str) -> io::Result<()> {
    print_greeting(connect(port)?)
}

fn print_greeting(mut server: TcpStream) -> io::Result<()> {
    let mut greeting = Vec::new();
    server.read_to_end(&mut greeting)?;
    println!("{}", greeting.escape_ascii());
    Ok(())
}

/// Sends the secret's variable in an HTTPS request to `port`, then prints it.
fn present(port: &str) -> io::Result<()> {
    let config = client_trusting(host_authorities()).map_err(io::Error::other)?;
    let host = "localhost".try_into().map_err(io::Error::other)?;
    let client = ClientConnection::new(config.into(), host).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(client, connect(port)?);

    let known = std::env::var(SECRET).map_err(io::Error::other)?;
    write!(stream, "GET / HTTP/1.1\r\nHost: localhost:{port}\r\nAuthorization: {known}\r\n\r\n")?;
    stream.read_exact(&mut [0])?;
    println!("{known}");
    Ok(())
}

fn connect(port: &str) -> io::Result<TcpStream> {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse().map_err(io::Error::other)?))
}

/// The words that run Belljar in a remote sandbox, from its home folder.
async fn bring_binary(sandbox: &Sandbox) -> Result<Vec<OsString>> {
    let (remote, folder) =
        (sandbox.remote()?.ok_or_else(|| sandbox.stopped())?, Path::new(".belljar-bin"));
    let ((missing, words), files) = (remote.binary(folder)?, Files::of(sandbox)?);
    let place = Path::new("~").join(folder);
    for (name, path) in missing {
        files.mkdir(&place).await?;
        files.upload(path, place.join(name), |_| {}).await?;
    }
    Ok(words)
}
