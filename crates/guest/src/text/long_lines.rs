//! Bounds the memory that one line of a file can take.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};

/// Reads only the first `longest` bytes of each line, and its end.
pub struct ShortLines<'a, R> {
    source: R,
    longest: usize,
    /// The numbers of the lines that were longer. One is here before its end has been read.
    cut: &'a RefCell<Vec<u64>>,
    line: u64,
    length: usize,
}

impl<'a, R> ShortLines<'a, R> {
    pub fn new(source: R, longest: usize, cut: &'a RefCell<Vec<u64>>) -> Self {
        Self { source, longest, cut, line: 1, length: 0 }
    }
}

impl<R: BufRead> Read for ShortLines<'_, R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        if self.length == self.longest {
            let is_longer = self.source.fill_buf()?.first().is_some_and(|next| *next != b'\n');
            self.cut.borrow_mut().extend(is_longer.then_some(self.line));
            self.source.skip_until(b'\n')?;
            (self.line, self.length) = (self.line + 1, 0);
            return (&b"\n"[..]).read(space);
        }
        let most = space.len().min(self.longest - self.length);
        let count = self.source.read(&mut space[..most])?;
        let read = &space[..count];
        self.line += memchr::memchr_iter(b'\n', read).count() as u64;
        self.length =
            memchr::memrchr(b'\n', read).map_or(self.length + count, |end| count - end - 1);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_past_the_limit_is_cut_and_it_is_named() {
        let cut = RefCell::default();
        let lines = ShortLines::new(&b"a\nabc\nabcdefg\n\nab\nabcd"[..], 3, &cut);
        assert_eq!(io::read_to_string(lines).unwrap(), "a\nabc\nabc\n\nab\nabc\n");
        assert_eq!(cut.into_inner(), [3, 6]);
    }
}
