//! Answers the sandbox's look-ups. No question ever leaves the sandbox.

use std::net::Ipv4Addr;
use std::rc::Rc;

use belljar_wire::network::{HostRule, LOCALHOST, Others};
use belljar_wire::{Error, Result};
use tokio::net::UdpSocket;

use super::Network;
use super::dns::{Answer, Question};

const DNS_PORT: u16 = 53;
/// The question comes first, and is shorter than this.
const LONGEST_PACKET: usize = 512;

pub fn start(network: &Rc<Network>) -> Result<()> {
    let bind = || {
        let socket = std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT))?;
        socket.set_nonblocking(true)?;
        UdpSocket::from_std(socket)
    };
    let socket = bind().map_err(|cause| Error::os("start the sandbox's resolver", cause))?;
    let network = network.clone();
    tokio::task::spawn_local(async move {
        let mut packet = [0; LONGEST_PACKET];
        loop {
            // A flood of questions must leave the guest's other work its turn.
            tokio::task::coop::consume_budget().await;
            let expiry = network.hosts.borrow_mut().release_others();
            let received = socket.recv_from(&mut packet);
            let received = match expiry {
                Some(expiry) => tokio::time::timeout_at(expiry, received).await.ok(),
                None => Some(received.await),
            };
            if let Some(Ok((length, asker))) = received
                && let Some(question) = Question::parse(&packet[..length])
            {
                let _ = socket.send_to(&question.reply(answer(&network, &question)), asker).await;
            }
        }
    });
    Ok(())
}

fn answer(network: &Network, question: &Question<'_>) -> Answer {
    let Some(name) = &question.name else { return Answer::NoSuchName };
    if name == LOCALHOST {
        return Answer::Address(Ipv4Addr::LOCALHOST);
    }
    let mut hosts = network.hosts.borrow_mut();
    if hosts.allows(name) {
        return hosts.look_up(name, &network.outbox);
    }
    if rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes()) {
        return Answer::Address(Ipv4Addr::LOCALHOST);
    }
    if !question.is_for_address() {
        return Answer::NoSuchName;
    }
    // A name without a dot is some other machine's name for its neighbour, not a site.
    let is_led_out = hosts.others != Others::Unknown && name.contains('.');
    let answer = match is_led_out.then(|| hosts.look_up(name, &network.outbox)) {
        Some(address @ Answer::Address(_)) => address,
        _ => Answer::NoSuchName,
    };
    if hosts.others != Others::Asked || answer == Answer::NoSuchName {
        network.deny(HostRule { host: name.clone(), port: None });
    }
    answer
}
