//! Looks an allowed name up on the host, checks the addresses, and dials those very addresses.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use belljar_base::locked;
use belljar_spec::addresses::is_permitted;
use belljar_wire::network::{HostRule, LOCALHOST};
use belljar_wire::{Error, ErrorCode, Result};
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Gate;
use super::proxy::Proxy;

const LONGEST_DIAL: Duration = Duration::from_secs(30);
/// An address that is silent for this long gets the next one as a rival.
const HEAD_START: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 8;
/// Long enough that a burst of connections shares one look-up.
const NAME_LIFETIME: Duration = Duration::from_secs(5);
/// Each takes a thread.
const MOST_LOOK_UPS: usize = 16;
/// Behind a proxy, the host's own resolver may never answer.
const LONGEST_CHECK: Duration = Duration::from_secs(1);

/// An allowed host and port.
#[derive(Clone)]
pub struct Destination {
    pub gate: Arc<Gate>,
    pub host: String,
    pub port: u16,
}

pub(super) struct Names {
    recent: Mutex<HashMap<String, (Instant, Arc<Found>)>>,
    threads: Arc<Semaphore>,
}

type Found = OnceCell<Result<Vec<IpAddr>>>;

impl Destination {
    /// A connection that carries any bytes. It is `EgressBlocked` if the name leads only to
    /// addresses that it may not lead to.
    pub async fn dial(&self) -> Result<TcpStream> {
        let dial = async {
            match Proxy::for_tunnel(self) {
                Some(proxy) => {
                    self.check_for_proxy().await?;
                    proxy.tunnel(self).await
                }
                None => {
                    let addresses = self.permitted(self.look_up(&self.host).await?)?;
                    connect(&addresses, self.port).await.map_err(|cause| self.failure(cause))
                }
            }
        };
        let dialled = timeout(LONGEST_DIAL, dial).await;
        dialled.unwrap_or_else(|_| Err(self.failure(io::ErrorKind::TimedOut.into())))
    }

    /// A proxy looks the name up itself. This refuses at least what the host knows to be wrong.
    pub(super) async fn check_for_proxy(&self) -> Result<()> {
        match timeout(LONGEST_CHECK, self.look_up(&self.host)).await {
            Ok(Ok(addresses)) => self.permitted(addresses).map(drop),
            _ => Ok(()),
        }
    }

    pub fn failure(&self, cause: io::Error) -> Error {
        Error::os(format_args!("connect to {self}"), cause)
    }

    pub(super) async fn look_up(&self, host: &str) -> Result<Vec<IpAddr>> {
        match host.parse() {
            Ok(address) => Ok(vec![address]),
            _ if host == LOCALHOST => {
                Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            _ => self.gate.names.look_up(host).await,
        }
    }

    fn permitted(&self, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>> {
        let is_named = self.gate.policy().names(&self.host, self.port);
        addresses.retain(|address| is_permitted(*address, is_named));
        if addresses.is_empty() {
            let message = format!("{} leads to a private or link-local address", self.host);
            return Err(Error::new(ErrorCode::EgressBlocked, message));
        }
        Ok(addresses)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        HostRule { host: self.host.clone(), port: Some(self.port) }.fmt(formatter)
    }
}

impl Default for Names {
    fn default() -> Self {
        Self { recent: Mutex::default(), threads: Arc::new(Semaphore::new(MOST_LOOK_UPS)) }
    }
}

impl Names {
    async fn look_up(&self, name: &str) -> Result<Vec<IpAddr>> {
        let found = {
            let mut recent = locked(&self.recent);
            recent.retain(|_, (asked, _)| asked.elapsed() < NAME_LIFETIME);
            recent
                .entry(name.to_owned())
                .or_insert_with(|| (Instant::now(), Arc::default()))
                .1
                .clone()
        };
        found.get_or_init(|| self.ask_the_host(name.to_owned())).await.clone()
    }

    async fn ask_the_host(&self, name: String) -> Result<Vec<IpAddr>> {
        // The thread keeps its place even if nobody waits for it any more.
        let place = self.threads.clone().acquire_owned().await;
        belljar_base::blocking(move || {
            let _place = place;
            let found = std::net::ToSocketAddrs::to_socket_addrs(&(name.as_str(), 0));
            let found = found.map_err(|cause| Error::os(format_args!("look up {name}"), cause))?;
            Ok(found.map(|address| address.ip()).collect())
        })
        .await
    }
}

/// Whether a host is this machine by its very spelling, whatever a resolver says.
pub(super) fn is_loopback(host: &str) -> bool {
    host == LOCALHOST || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The first address that answers. The two families take turns, as one of them may be broken.
pub(super) async fn connect(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let is_preferred = |address: &&IpAddr| address.is_ipv4() == addresses[0].is_ipv4();
    let (preferred, others): (Vec<IpAddr>, Vec<IpAddr>) = addresses.iter().partition(is_preferred);
    let turns = (0..MOST_ADDRESSES).flat_map(|turn| [preferred.get(turn), others.get(turn)]);
    let mut waiting: Vec<IpAddr> = turns.flatten().take(MOST_ADDRESSES).copied().collect();
    waiting.reverse();

    let (mut attempts, mut first_failure) = (JoinSet::new(), None);
    loop {
        if let Some(address) = waiting.pop() {
            attempts.spawn(TcpStream::connect((address, port)));
        }
        tokio::select! {
            attempt = attempts.join_next() => match attempt {
                Some(Ok(Ok(socket))) => return socket.set_nodelay(true).map(|()| socket),
                Some(failed) => first_failure = first_failure.or(failed?.err()),
                None => return Err(first_failure.unwrap_or(io::ErrorKind::NotFound.into())),
            },
            () = sleep(HEAD_START), if !waiting.is_empty() => {}
        }
    }
}
