//! Probes of the network. Both ends of every connection are Belljar's own.

use belljar_wire::{Error, Result};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::peer;
use super::trial::{SAMPLE, Trial, failure, verdict};
use crate::Event;

pub(super) async fn ports(trial: &Trial) -> Result<String> {
    let (sandbox, peer) = peer::prepare(trial, |spec| spec).await?;
    let mut server = sandbox.exec()?.start(peer.arg("serve")).await?;
    let port = match server.next().await? {
        Event::Stdout(line) => String::from_utf8_lossy(line).trim().parse().ok(),
        _ => None,
    };
    let port = port.ok_or_else(|| failure("the check's server did not start"))?;
    let address = sandbox.ports()?.publish(port).await?.address;
    let mut greeting = [0; SAMPLE.len()];
    let heard = async { TcpStream::connect(address).await?.read_exact(&mut greeting).await };
    heard.await.map_err(|cause| Error::os(format_args!("read from {address}"), cause))?;
    verdict(greeting == SAMPLE.as_bytes(), "a server inside answers at a published port")
}
