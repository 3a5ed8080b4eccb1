//! Allowed hosts and published ports.
//!
//! The guest is the sandbox's resolver. It gives each allowed name a loopback address, listens
//! there, and offers each connection to the keeper, which checks it again and dials out.

mod carry;
mod denials;
mod dns;
mod hosts;
mod inbound;
mod outbound;
mod refusals;
mod resolver;

use std::cell::RefCell;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_wire::activity::Report;
use belljar_wire::network::{AUTHORITIES_FILE, HostRule, JAVA_STORE_FILE, NetworkCall, Settings};
use belljar_wire::{AtomicFile, CommandSpec, Connection, Error, ErrorCode, Result};
use tokio::sync::watch;

use self::denials::Denials;
pub use self::denials::Moment;
use self::hosts::Hosts;
pub use self::inbound::connect;
use self::outbound::Outbox;
use self::refusals::Refusals;
use crate::activity::Activity;
use crate::reports::Reports;

#[derive(Default)]
pub struct Network {
    hosts: RefCell<Hosts>,
    outbox: Rc<Outbox>,
    denials: RefCell<Denials>,
    reports: Rc<Reports>,
    refusals: Option<Refusals>,
    variables: RefCell<Vec<(String, String)>>,
    is_closed: watch::Sender<bool>,
}

impl Network {
    /// `refusals` is the jail's socket that sees refused connections.
    pub fn start(
        settings: &Settings,
        refusals: Option<OwnedFd>,
        reports: Rc<Reports>,
    ) -> Result<Rc<Self>> {
        let refusals = refusals.map(Refusals::new).transpose()?;
        let network = Rc::new(Self { refusals, reports, ..Self::default() });
        if settings.resolves {
            resolver::start(&network)?;
        }
        refusals::start(&network);
        network.configure(settings).map(|()| network)
    }

    /// Gives a command the placeholders of secrets and the way to the certificate authorities.
    pub fn add_variables(&self, command: &mut CommandSpec) {
        let variables = self.variables.borrow();
        let own = variables.iter().map(|(name, value)| (name.into(), value.into()));
        // First, so that the command's own win.
        command.environment.splice(..0, own);
    }

    pub fn now(&self) -> Moment {
        self.denials.borrow().now()
    }

    pub fn denied_since(&self, moment: Moment) -> Vec<String> {
        refusals::drain(self);
        self.denials.borrow().since(moment)
    }

    pub fn refused_since(&self, moment: Moment) -> Vec<u16> {
        self.denials.borrow().ports_since(moment)
    }

    /// Ends the calls that would otherwise last as long as their callers like.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    /// For what the keeper does not see.
    fn deny(&self, missing: HostRule) {
        self.denials.borrow_mut().note(missing.to_string());
        self.reports.tell(Report::Denied { host: missing.host, port: missing.port });
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        self.variables.replace(settings.variables.clone());
        self.denials.borrow_mut().quiet = settings.quiet.clone();
        self.hosts.borrow_mut().others = settings.others;
        let listening = self.hosts.borrow_mut().allow(&settings.hosts, &self.outbox);
        if let Some(authorities) = &settings.authorities {
            write(AUTHORITIES_FILE, authorities.as_bytes())?;
        }
        if let Some(store) = &settings.java_store {
            write(JAVA_STORE_FILE, &STANDARD.decode(store).map_err(Error::protocol)?)?;
        }
        listening
    }
}

fn write(path: &str, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = AtomicFile::create(Path::new(path))?;
        file.file().write_all(bytes)?;
        file.commit()
    };
    write().map_err(|cause| Error::io("write", path, cause))
}

pub async fn answer(
    network: &Network,
    activity: &Rc<Activity>,
    call: NetworkCall,
    caller: &mut Connection,
) -> Result<()> {
    let is_framed = !matches!(call, NetworkCall::Connect { .. } | NetworkCall::Claim { .. });
    let mut is_closed = network.is_closed.subscribe();
    tokio::select! {
        biased;
        answered = serve(network, activity,  call, caller) => answered,
        _ = is_closed.wait_for(|is_closed| *is_closed) => match is_framed {
            true => Err(Error::new(ErrorCode::SandboxStopped, "the sandbox has stopped")),
            // An error frame would land among the connection's bytes.
            false => Ok(()),
        },
    }
}

async fn serve(
    network: &Network,
    activity: &Rc<Activity>,
    call: NetworkCall,
    caller: &Connection,
) -> Result<()> {
    match call {
        NetworkCall::Connect { port, carry } => {
            let _busy = activity.begin();
            carry::carry(inbound::connect(port).await, carry, caller, std::future::pending::<()>())
                .await
        }
        NetworkCall::AwaitPort { port } => inbound::await_port(port, caller).await,
        NetworkCall::Configure(settings) => caller.send(&network.configure(&settings)?).await,
        NetworkCall::Announce => network.outbox.announce(caller).await,
        NetworkCall::Claim { id, carry } => network.outbox.carry(id, carry, caller).await,
        NetworkCall::Reset { id } => {
            network.outbox.reset(id);
            caller.send(&()).await
        }
        NetworkCall::Deny { host } => {
            network.denials.borrow_mut().note(host);
            caller.send(&()).await
        }
    }
}
