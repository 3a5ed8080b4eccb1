//! Checks of limits and of an app's health. These run in the guest itself.

use std::time::Duration;

use belljar_wire::release::{CheckCall, Health, LimitsInForce, Probe};
use belljar_wire::{Connection, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use crate::guest::Guest;
use crate::network::connect;

/// After this long, an answer is given up on and asked for again.
const LONGEST_PROBE: Duration = Duration::from_secs(10);
/// The kernel has no event for a server that becomes ready. The pause grows with the wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_ANSWER: u64 = 1 << 20;
/// A body that never ends must not hold up its verdict.
const LONGEST_BODY_WAIT: Duration = Duration::from_secs(1);

pub async fn answer(guest: &Guest, call: CheckCall, caller: &Connection) -> Result<()> {
    match call {
        CheckCall::Limits => {
            let limits = guest.workload.read_limits();
            let (memory, cpus, pids) = (limits.memory, limits.cpus, limits.pids);
            caller.send(&LimitsInForce { memory, cpus, pids }).await
        }
        CheckCall::Health { probe, timeout } => {
            let found = try_once(&probe, timeout).await;
            caller.send(&found.map_or_else(Health::Unhealthy, |()| Health::Healthy)).await
        }
        CheckCall::AwaitHealth { id, probe, timeout } => {
            let (_busy, process) = (guest.activity.begin(), guest.processes.find(&id)?);
            caller.send(&()).await?;
            let health = tokio::select! {
                biased;
                outcome = process.first_end() => Health::Ended(outcome),
                health = try_for(&probe, timeout) => health,
                () = caller.writer.closed() => return Ok(()),
            };
            caller.send(&health).await
        }
    }
}

async fn try_for(probe: &Probe, patience: Duration) -> Health {
    let (start, mut last) = (Instant::now(), format!("port {} gave no answer", probe.port));
    let passed = timeout(patience, async {
        while let Err(problem) = try_once(probe, LONGEST_PROBE).await {
            last = problem;
            sleep((start.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    });
    passed.await.map_or(Health::Unhealthy(last), |()| Health::Healthy)
}

async fn try_once(Probe { port, path }: &Probe, patience: Duration) -> Result<(), String> {
    let tried = timeout(patience, async {
        let socket = connect(*port).await.map_err(|error| error.message().to_owned())?;
        let Some(path) = path else { return Ok(()) };
        match get(socket, *port, path).await {
            Some(200..400) => Ok(()),
            Some(status) => Err(format!("GET {path} was answered with {status}")),
            None => Err(format!("GET {path} got no HTTP answer")),
        }
    });
    tried.await.unwrap_or_else(|_| Err(format!("port {port} gave no answer")))
}

/// The status of the answer, past any interim ones.
async fn get(mut socket: TcpStream, port: u16, path: &str) -> Option<u16> {
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUser-Agent: belljar\r\nAccept: */*\r\n\
         Connection: close\r\n\r\n"
    );
    socket.write_all(request.as_bytes()).await.ok()?;
    let mut lines = BufReader::new(socket.take(LONGEST_ANSWER)).split(b'\n');
    loop {
        let line = lines.next_segment().await.ok()??;
        let status = str::from_utf8(line.strip_prefix(b"HTTP/")?.get(4..7)?).ok()?.parse().ok()?;
        if status >= 200 {
            // Hanging up on it now would put an error in the server's log.
            let rest = async move { while let Ok(Some(_)) = lines.next_segment().await {} };
            tokio::task::spawn_local(timeout(LONGEST_BODY_WAIT, rest));
            return Some(status);
        }
        while !lines.next_segment().await.ok()??.trim_ascii().is_empty() {}
    }
}
