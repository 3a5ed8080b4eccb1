//! A reply repeats its question, adds at most one record, and is never answered in turn.
#![no_main]

#[path = "../../crates/guest/src/network/dns.rs"]
mod dns;

use std::net::Ipv4Addr;

use belljar_wire::network::is_host_name;
use dns::{Answer, Question};

const HEADER: usize = 12;
const RECORD: usize = 16;

libfuzzer_sys::fuzz_target!(|packet: &[u8]| {
    let Some(question) = Question::parse(packet) else { return };
    assert!(question.name.as_deref().is_none_or(is_host_name));
    let refusal = question.reply(Answer::NoSuchName);
    assert!(refusal[..2] == packet[..2] && packet[HEADER..].starts_with(&refusal[HEADER..]));
    let reply = question.reply(Answer::Address(Ipv4Addr::LOCALHOST));
    assert_eq!(reply.len(), refusal.len() + usize::from(reply[7]) * RECORD);
    assert!(Question::parse(&reply).is_none());
});
