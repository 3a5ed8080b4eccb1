//! Puts a running program's screen on this terminal, and takes its modes off again.

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;

const ENTER_ALTERNATE: &[u8] = b"\x1b[?1049h";
const LEAVE_ALTERNATE: &[u8] = b"\x1b[?1049l";
/// Colours, the cursor, cursor keys, the keypad, pasting, focus, the mouse and both key protocols.
const PLAIN_MODES: &[u8] = b"\x1b[m\x1b[?25h\x1b[?1l\x1b>\x1b[?2004l\x1b[?1004l\
    \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[=0u\x1b[>4m";

#[derive(Default)]
pub struct Screen {
    /// Takes old output, and how much more of it. The real terminal would answer its queries again.
    replay: Option<(vt100::Parser, u64)>,
    is_alternate: bool,
}

impl Screen {
    pub fn redrawn_from(replayed_bytes: u64, rows: u16, columns: u16) -> Self {
        let is_drawn = replayed_bytes > 0 && io::stdout().is_terminal();
        // A wide character needs two columns.
        let at_least_two = |count: u16| NonZeroU16::MIN.saturating_add(count.max(2) - 1);
        let parser = || vt100::Parser::new(at_least_two(rows), at_least_two(columns), 0);
        Self { replay: is_drawn.then(|| (parser(), replayed_bytes)), is_alternate: false }
    }

    /// What to write for the next piece of output.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let passed = match self.replay.take() {
            None => bytes.to_vec(),
            Some((mut parser, left)) => {
                let (old, new) = bytes.split_at(left.min(bytes.len() as u64) as usize);
                parser.process(old);
                if left > old.len() as u64 {
                    self.replay = Some((parser, left - old.len() as u64));
                    return Vec::new();
                }
                let screen = parser.screen();
                // Line feeds put what the user had on the screen into the scrollback.
                let feeds = vec![b'\n'; screen.size().0.get().into()];
                let room = if screen.alternate_screen() { ENTER_ALTERNATE } else { &feeds };
                [room, screen.state_formatted().as_bytes(), new].concat()
            }
        };
        let is_switch = |it: &&[u8]| [ENTER_ALTERNATE, LEAVE_ALTERNATE].contains(it);
        if let Some(last) = passed.windows(ENTER_ALTERNATE.len()).rfind(is_switch) {
            self.is_alternate = last == ENTER_ALTERNATE;
        }
        passed
    }

    /// What makes the terminal fit for a shell, where the program has not seen to that.
    pub fn farewell(&self) -> Vec<u8> {
        match io::stdout().is_terminal() {
            true if self.is_alternate => [PLAIN_MODES, LEAVE_ALTERNATE, PLAIN_MODES].concat(),
            true => [PLAIN_MODES, b"\r\n\x1b[J"].concat(),
            false => Vec::new(),
        }
    }
}
