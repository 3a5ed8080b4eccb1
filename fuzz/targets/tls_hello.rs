//! What begins as TLS never passes as another protocol, and no byte that was read is lost.
#![no_main]

#[path = "../../crates/network/src/hosts/opening.rs"]
mod opening;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use opening::{Opening, Protocol};
use tokio::io::AsyncReadExt;

fn read(sent: &[u8], cut: usize) -> Option<Opening> {
    let (first, rest) = sent.split_at(cut.min(sent.len()));
    let mut client = first.chain(rest);
    match pin!(Opening::read(&mut client)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(opening) => opening.ok(),
        Poll::Pending => panic!("it waits for a client that has gone"),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((cut, sent)) = input.split_first() else { return };
    let Some(Opening { protocol, bytes }) = read(sent, (*cut).into()) else { return };
    assert!(sent.starts_with(&bytes));
    assert_eq!(matches!(protocol, Protocol::Tls { .. }), sent.starts_with(b"\x16\x03"));
    if let Protocol::Tls { server_name: Some(name) } = protocol {
        assert!(name.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()));
    }
});
