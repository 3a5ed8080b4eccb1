//! Splicing a file's plain text gives a file whose plain text is the spliced one, in any encoding.
//! The input is a file, a byte 1, and the text to make of it.
#![no_main]

#[path = "../../crates/guest/src/text"]
mod text {
    pub mod document;
    pub mod encoding;
}

use text::document::{Document, differences};
use text::encoding::{self, Opened};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(cut) = input.iter().position(|byte| *byte == 1) else { return };
    let (file, Ok(wanted)) = (&input[..cut], str::from_utf8(&input[cut + 1..])) else { return };
    let Ok(Opened::Text(reader)) = encoding::open(file) else { return };
    std::io::read_to_string(reader).unwrap();
    let document = Document::new(file).unwrap();
    assert_eq!(document.spliced([]).unwrap(), file);

    let Ok(changed) = document.spliced(differences(document.text(), wanted)) else { return };
    // Otherwise new bytes can join stray ones, and be read as a character, a mark or a line end.
    let is_clean = |text: &str| !text.contains(['\0', '\r', '\u{feff}', '\u{fffd}']);
    let is_unicode =
        str::from_utf8(file).is_ok() || matches!(file, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if is_unicode && is_clean(wanted) && is_clean(document.text()) {
        assert_eq!(Document::new(&changed).unwrap().text(), wanted);
    }
});
