//! Answers the sandbox's look-ups. No question ever leaves the sandbox.

use std::net::Ipv4Addr;
use std::rc::Rc;

use belljar_wire::network::LOCALHOST;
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
            if let Ok((length, asker)) = socket.recv_from(&mut packet).await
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
    let answer = network.hosts.borrow_mut().look_up(name, &network.outbox);
    if answer != Answer::NoSuchName {
        return answer;
    }
    if rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes()) {
        return Answer::Address(Ipv4Addr::LOCALHOST);
    }
    if question.is_for_address() {
        network.denials.borrow_mut().note(name.clone());
    }
    answer
}
