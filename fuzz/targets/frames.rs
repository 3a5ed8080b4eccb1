//! Frames are the same however their bytes are split, and any of them can be read as any message.
#![no_main]

#[path = "../../crates/wire/src/frame.rs"]
mod frame;

use std::io::Read;

use belljar_wire::text::{Found, Listing, Reading};
use belljar_wire::{Call, Error, ErrorCode, LogEvent, ProcessInfo, Request, Result};
use frame::{Decoder, Frame, Kind};

fn decode(mut bytes: &[u8], step: u64, each: fn(&Frame<'_>)) -> Vec<Result<(Kind, Vec<u8>)>> {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    while decoder.fill(|space| (&mut bytes).take(step).read(space)).unwrap() > 0 {
        while let Some(found) = decoder.advance().transpose() {
            let frame = found.and_then(|found| decoder.frame(found)).inspect(each);
            frames.push(frame.map(|frame| (frame.kind, frame.payload.to_vec())));
            if frames.last().is_some_and(Result::is_err) {
                return frames;
            }
        }
    }
    frames
}

fn read_as_each_message(frame: &Frame<'_>) {
    if let Ok(request) = frame.message::<Request<Call>>() {
        let again = serde_json::to_vec(&request).unwrap();
        serde_json::from_slice::<Request<Call>>(&again).unwrap();
    }
    let _ = frame.message::<ProcessInfo>().map(|process| process.outcome.shell_status());
    let _ = (frame.message::<LogEvent>(), frame.message::<Reading>());
    let _ = (frame.message::<Found>(), frame.message::<Listing>());
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((step, bytes)) = input.split_first() else { return };
    let whole = decode(bytes, u64::MAX, read_as_each_message);
    assert_eq!(whole, decode(bytes, u64::from(*step) + 1, |_| {}));
    // The rest as one payload, since a mutation rarely keeps a length true.
    read_as_each_message(&Frame { kind: Kind::Message, payload: bytes });
});
