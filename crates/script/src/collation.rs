//! Unicode's order for plain ASCII, which is the order of English.

use std::cmp::Ordering;

/// A capital has the place of its small letter.
const ORDER: &[u8] =
    b"\t\n\x0b\x0c\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const PLACES: [Option<u8>; 256] = {
    let (mut places, mut place) = ([None; 256], 0);
    while place < ORDER.len() {
        places[ORDER[place] as usize] = Some(place as u8);
        places[ORDER[place].to_ascii_uppercase() as usize] = Some(place as u8);
        place += 1;
    }
    places
};

/// As `localeCompare`. Nothing, if either text has another character.
pub fn collate(one: String, other: String, is_numeric: bool, ignores_case: bool) -> Option<i32> {
    if one.bytes().chain(other.bytes()).any(|byte| PLACES[usize::from(byte)].is_none()) {
        return None;
    }
    let by_case = || match ignores_case {
        true => Ordering::Equal,
        false => capitals(&one).cmp(capitals(&other)),
    };
    Some(units(&one, is_numeric).cmp(units(&other, is_numeric)).then_with(by_case) as i32)
}

/// The place of each character; of a number, the place of 0, its length and its digits.
fn units(text: &str, is_numeric: bool) -> impl Iterator<Item = (Option<u8>, usize, &[u8])> {
    let is_digit = move |byte: &u8| is_numeric && byte.is_ascii_digit();
    text.as_bytes().chunk_by(move |one, next| is_digit(one) && is_digit(next)).map(move |unit| {
        if !is_digit(&unit[0]) {
            return (PLACES[usize::from(unit[0])], 0, &[][..]);
        }
        let digits = &unit[unit.iter().take_while(|digit| **digit == b'0').count()..];
        (PLACES[usize::from(b'0')], digits.len(), digits)
    })
}

fn capitals(text: &str) -> impl Iterator<Item = bool> {
    text.bytes().filter(u8::is_ascii_alphabetic).map(|letter| letter.is_ascii_uppercase())
}
