//! Accepts programs' connections to allowed hosts, and keeps them until the keeper claims them.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use belljar_wire::network::{Carry, Outbound};
use belljar_wire::{Connection, Error, ErrorCode, Result};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::{JoinHandle, spawn_local};

/// Further connections wait in the kernel's queue, where they cost the guest no descriptors.
const MOST_UNCLAIMED: usize = 64;
const BACKLOG: u32 = 4096;
const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);

pub struct Outbox {
    unannounced: RefCell<VecDeque<Outbound>>,
    unclaimed: RefCell<HashMap<u64, (TcpStream, OwnedSemaphorePermit)>>,
    /// Dropping one resets the connection that is being carried.
    resets: RefCell<HashMap<u64, oneshot::Sender<()>>>,
    room: std::sync::Arc<Semaphore>,
    arrived: Notify,
    last_id: Cell<u64>,
}

/// Listens until it is dropped.
pub struct Listener(JoinHandle<()>);

impl Default for Outbox {
    fn default() -> Self {
        Self {
            unannounced: RefCell::default(),
            unclaimed: RefCell::default(),
            resets: RefCell::default(),
            room: Semaphore::new(MOST_UNCLAIMED).into(),
            arrived: Notify::new(),
            last_id: Cell::new(0),
        }
    }
}

impl Outbox {
    /// Takes connections to `address` as meant for `host`.
    pub fn listen(self: &Rc<Self>, address: SocketAddr, host: &str) -> io::Result<Listener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        Ok(Listener(spawn_local(self.clone().accept(listener, host.to_owned(), address.port()))))
    }

    pub async fn announce(&self, caller: &Connection) -> Result<()> {
        caller.send(&()).await?;
        loop {
            let next = self.unannounced.borrow_mut().pop_front();
            match next {
                Some(outbound) => caller.send(&outbound).await?,
                None => tokio::select! {
                    () = self.arrived.notified() => {}
                    () = caller.writer.closed() => return Ok(()),
                },
            }
        }
    }

    pub async fn carry(&self, id: u64, carry: Carry, caller: &Connection) -> Result<()> {
        let (reset, wants_reset) = oneshot::channel();
        self.resets.borrow_mut().insert(id, reset);
        let carried = super::carry::carry(self.claim(id), carry, caller, wants_reset).await;
        self.resets.borrow_mut().remove(&id);
        carried
    }

    pub fn reset(&self, id: u64) {
        self.resets.borrow_mut().remove(&id);
    }

    fn claim(&self, id: u64) -> Result<TcpStream> {
        let claimed = self.unclaimed.borrow_mut().remove(&id).map(|(socket, _)| socket);
        claimed
            .ok_or_else(|| Error::new(ErrorCode::NotFound, format!("there is no connection {id}")))
    }

    async fn accept(self: Rc<Self>, listener: TcpListener, host: String, port: u16) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(OUT_OF_DESCRIPTORS_PAUSE).await;
                continue;
            };
            let Ok(room) = self.room.clone().acquire_owned().await else { return };
            let id = self.last_id.get() + 1;
            self.last_id.set(id);
            self.unclaimed.borrow_mut().insert(id, (socket, room));
            self.unannounced.borrow_mut().push_back(Outbound { id, host: host.clone(), port });
            self.arrived.notify_one();
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}
