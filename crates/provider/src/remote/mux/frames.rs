//! Follows a stream of frames without keeping any, to know where another may be put.

const HEADER: usize = 5;

#[derive(Default)]
pub(super) struct FrameCounter {
    /// As much of the next one as has passed.
    header: Vec<u8>,
    payload_left: usize,
}

impl FrameCounter {
    pub fn pass(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = self.payload_left.min(bytes.len());
            self.payload_left -= skipped;
            let rest = &bytes[skipped..];
            let header;
            (header, bytes) = rest.split_at(rest.len().min(HEADER - self.header.len()));
            self.header.extend(header);
            let [_, a, b, c, d] = self.header[..] else { return };
            self.payload_left = u32::from_le_bytes([a, b, c, d]) as usize;
            self.header.clear();
        }
    }

    pub fn is_whole(&self) -> bool {
        self.header.is_empty() && self.payload_left == 0
    }
}

#[cfg(test)]
mod tests {
    use belljar_wire::{Kind, header};

    use super::*;

    #[test]
    fn the_ends_of_frames_are_found_however_the_bytes_are_cut() {
        let bytes = [&header(Kind::Data, 3)[..], b"abc", &header(Kind::End, 0)].concat();
        for length in 0..=bytes.len() {
            for size in 1..=bytes.len() {
                let mut frames = FrameCounter::default();
                bytes[..length].chunks(size).for_each(|piece| frames.pass(piece));
                assert_eq!(frames.is_whole(), [0, 8, 13].contains(&length), "{length} by {size}");
            }
        }
    }
}
