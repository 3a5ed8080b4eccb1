//! The agent tools, over MCP and through the library.

pub mod client;
mod editing;
mod finding;
mod library;
mod patching;
mod policy;
mod processes;
mod reading;
mod server;

/// One text, in the ways that people save it.
fn saved_ways(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("plain", text.into()),
        ("crlf", text.replace('\n', "\r\n").into()),
        ("mark", format!("\u{feff}{text}").into()),
        ("utf-16le", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("unended", text.trim_end().into()),
    ]
}
