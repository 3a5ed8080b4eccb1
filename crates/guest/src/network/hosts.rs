//! Gives each allowed host an address inside, and listens there on its allowed ports.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use belljar_jail::STAND_IN_ADDRESSES;
use belljar_wire::network::{HostRule, LOCALHOST, Others, WEB_PORTS};
use belljar_wire::{Error, Result};
use tokio::time::Instant;

use super::dns::Answer;
use super::outbound::{Listener, Outbox};

/// A wildcard has names without end. The one that was looked up longest ago makes room.
const MOST_NAMES: usize = 512;
/// While a name that is not allowed has listeners, no program can take their ports on every address.
const OTHERS_LIFETIME: Duration = Duration::from_secs(10);
/// Each costs the guest descriptors.
const MOST_OTHERS: usize = 64;

#[derive(Default)]
pub struct Hosts {
    rules: Vec<HostRule>,
    pub others: Others,
    /// `localhost` and IP addresses, which programs reach without a look-up.
    fixed: BTreeMap<(SocketAddr, String), Listener>,
    names: BTreeMap<String, StandIn>,
    look_ups: u64,
    addresses_given: u32,
}

struct StandIn {
    address: Ipv4Addr,
    listeners: BTreeMap<u16, Listener>,
    last_look_up: u64,
    /// For a name that is not allowed, until when it is listened for.
    expiry: Option<Instant>,
}

impl Hosts {
    /// Takes up a new list. It fails if a new entry's address is taken, but applies the rest.
    pub fn allow(&mut self, rules: &[HostRule], outbox: &Rc<Outbox>) -> Result<()> {
        let (before, wanted) = (fixed_places(&self.rules), fixed_places(rules));
        self.rules = rules.to_vec();
        for (name, stand_in) in &mut self.names {
            stand_in.listen(name, rules, outbox);
        }
        self.fixed.retain(|place, _| wanted.contains(place));
        let mut outcome = Ok(());
        for place @ (address, host) in &wanted {
            if self.fixed.keys().any(|(taken, _)| taken == address) {
                continue;
            }
            match outbox.listen(*address, host) {
                Ok(listener) => drop(self.fixed.insert(place.clone(), listener)),
                Err(cause)
                    if cause.kind() == io::ErrorKind::AddrInUse && !before.contains(place) =>
                {
                    let error = Error::os(format_args!("offer {host} at {address} inside"), cause);
                    outcome = Err(error.with_hint("it will work once the sandbox is restarted"));
                }
                // The kernel lacks IPv6, or the address is added at the next start.
                Err(_) => {}
            }
        }
        outcome
    }

    pub fn allows(&self, name: &str) -> bool {
        self.rules.iter().any(|rule| rule.covers(name))
    }

    /// Stops listening for the names that are not allowed and whose time is up. Says when the next is.
    pub fn release_others(&mut self) -> Option<Instant> {
        let expiries = || self.names.values().filter_map(|stand_in| stand_in.expiry);
        let crowded_out = expiries().min().filter(|_| expiries().count() > MOST_OTHERS);
        let due = crowded_out.max(Some(Instant::now()));
        for stand_in in self.names.values_mut() {
            if stand_in.expiry.take_if(|expiry| Some(*expiry) <= due).is_some() {
                stand_in.listeners.clear();
            }
        }
        self.names.values().filter_map(|stand_in| stand_in.expiry).min()
    }

    pub fn look_up(&mut self, name: &str, outbox: &Rc<Outbox>) -> Answer {
        let expiry = (!self.allows(name)).then(|| Instant::now() + OTHERS_LIFETIME);
        if self.names.len() == MOST_NAMES && !self.names.contains_key(name) {
            let is_allowed = |it: &StandIn| it.expiry.is_none() && !it.listeners.is_empty();
            let oldest = self.names.values().map(|it| (is_allowed(it), it.last_look_up)).min();
            let oldest = oldest.map(|(_, look_up)| look_up);
            self.names.retain(|_, stand_in| Some(stand_in.last_look_up) != oldest);
        }
        let stand_in = self.names.entry(name.to_owned()).or_insert_with(|| {
            let (first, last) = (STAND_IN_ADDRESSES.start(), STAND_IN_ADDRESSES.end());
            self.addresses_given = self.addresses_given % (last.to_bits() - first.to_bits()) + 1;
            let address = Ipv4Addr::from_bits(first.to_bits() + self.addresses_given);
            StandIn { address, listeners: BTreeMap::new(), last_look_up: 0, expiry }
        });
        self.look_ups += 1;
        (stand_in.last_look_up, stand_in.expiry) = (self.look_ups, expiry);
        stand_in.listen(name, &self.rules, outbox);
        // Otherwise the program would reach the server inside that has taken these ports.
        if stand_in.listeners.is_empty() {
            Answer::Failure
        } else {
            Answer::Address(stand_in.address)
        }
    }

    /// What would have to be allowed for a connection to this address to work.
    pub fn missing_for(&self, address: Ipv4Addr, port: u16) -> Option<HostRule> {
        let (name, _) = self.names.iter().find(|(_, stand_in)| stand_in.address == address)?;
        let is_allowed = self.rules.iter().any(|rule| rule.allows(name, port));
        let is_whole_host = WEB_PORTS.contains(&port) && !self.allows(name);
        (!is_allowed)
            .then(|| HostRule { host: name.clone(), port: (!is_whole_host).then_some(port) })
    }
}

impl StandIn {
    fn listen(&mut self, name: &str, rules: &[HostRule], outbox: &Rc<Outbox>) {
        let covering = rules.iter().filter(|rule| rule.covers(name));
        let mut ports: BTreeSet<u16> = covering.flat_map(HostRule::ports).copied().collect();
        self.expiry = self.expiry.filter(|_| ports.is_empty());
        ports.extend(self.expiry.iter().flat_map(|_| WEB_PORTS));
        self.listeners.retain(|port, _| ports.contains(port));
        for port in ports {
            if !self.listeners.contains_key(&port)
                && let Ok(listener) = outbox.listen((self.address, port).into(), name)
            {
                self.listeners.insert(port, listener);
            }
        }
    }
}

fn fixed_places(rules: &[HostRule]) -> BTreeSet<(SocketAddr, String)> {
    let mut places = BTreeSet::new();
    for rule in rules {
        let addresses: Vec<IpAddr> = match rule.host == LOCALHOST {
            true => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            false => rule.address().into_iter().collect(),
        };
        for address in addresses {
            let place = |port: &u16| ((address, *port).into(), rule.host.clone());
            places.extend(rule.ports().iter().map(place));
        }
    }
    places
}
