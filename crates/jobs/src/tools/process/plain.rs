//! A program's output as a person would have read it: no escapes, and no overwritten text.

use belljar_base::text::Utf8Decoder;

/// Takes escapes out of a stream, also those that are split between two pieces.
#[derive(Default)]
pub(super) struct Stripper {
    decoder: Utf8Decoder,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC [`.
    Sequence {
        has_argument: bool,
    },
    /// A title or a link, up to BEL or `ESC \`.
    Command,
}

impl Stripper {
    /// Carriage returns and backspaces stay, for [`plain`] to act on.
    fn strip(&mut self, text: &str) -> String {
        let mut kept = String::with_capacity(text.len());
        for character in text.chars() {
            self.state = match (self.state, character) {
                (_, '\x1b') => State::Escape,
                // An escape that was never finished must not swallow the lines after it.
                (_, '\n') | (State::Text, '\t' | '\r' | '\x08') => {
                    kept.push(character);
                    State::Text
                }
                (State::Text, _) => {
                    kept.extend(Some(character).filter(|it| !it.is_control()));
                    State::Text
                }
                (State::Escape, '[') => State::Sequence { has_argument: false },
                (State::Escape, ']' | 'P' | 'X' | '^' | '_') => State::Command,
                (State::Escape, ' '..='/') => State::Escape,
                // To the first column, as spinners go.
                (State::Sequence { has_argument: false }, 'G') => {
                    kept.push('\r');
                    State::Text
                }
                (State::Sequence { .. }, '0' | '1') => self.state,
                (State::Sequence { .. }, ' '..='?') => State::Sequence { has_argument: true },
                (State::Command, '\x07') | (State::Escape | State::Sequence { .. }, _) => {
                    State::Text
                }
                (State::Command, _) => State::Command,
            };
        }
        kept
    }

    pub fn push(&mut self, bytes: &[u8]) -> String {
        let text = self.decoder.push(bytes);
        self.strip(&text).replace("\r\n", "\n").replace('\x08', "")
    }
}

pub(super) fn plain(bytes: &[u8]) -> String {
    let stripped = Stripper::default().strip(&String::from_utf8_lossy(bytes).replace('\0', "␀"));
    let mut text = String::with_capacity(stripped.len());
    for (index, line) in stripped.split('\n').enumerate() {
        text.extend((index > 0).then_some('\n'));
        let start = text.len();
        for character in line.rsplit('\r').find(|it| !it.is_empty()).unwrap_or_default().chars() {
            match character {
                '\x08' if text.len() > start => drop(text.pop()),
                '\x08' => {}
                _ => text.push(character),
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_titles_and_progress_bars_leave_their_words() {
        let output = b"\x1b[1;31mred\x1b(B\x1b[m\r\n\x1b]0;title\x07a\x1b]8;;url\x1b\\b\n1%\r99%\r\n|\x1b[1G\x1b[Kok!\x08";
        assert_eq!(plain(output), "red\nab\n99%\nok");
    }

    #[test]
    fn an_escape_can_be_split_or_unfinished() {
        let mut stripper = Stripper::default();
        let pieces = [&b"a\x1b[3"[..], b"1mb\x1b]0;never", b" ends\nc"];
        assert_eq!(pieces.map(|piece| stripper.push(piece)), ["a", "b", "\nc"]);
    }
}
