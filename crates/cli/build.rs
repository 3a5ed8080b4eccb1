//! Links the static binary so that it loads with few page faults.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// `scripts/start_functions.py` writes it. A name that matches nothing does no harm.
const START_FUNCTIONS: &str = include_str!("start-functions.txt");

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| env::var(name).unwrap_or_default();
    let is_static = setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_static || setting("TARGET") != setting("HOST") {
        return;
    }
    if glibc_version().is_some_and(|version| version >= (2, 36)) {
        link_with("-Wl,-z,pack-relative-relocs");
    }
    // Some linkers that a user can choose, such as mold, do not read such a script.
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    if setting("RUSTC_LINKER").is_empty() && !flags.contains("fuse-ld") && !flags.contains("linker")
    {
        let script = Path::new(&setting("OUT_DIR")).join("start.ld");
        fs::write(&script, gathering_script()).expect("the build folder is writable");
        link_with(&format!("-T{}", script.display()));
    }
}

fn link_with(argument: &str) {
    println!("cargo::rustc-link-arg-bins={argument}");
}

fn glibc_version() -> Option<(u32, u32)> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&said).ok()?.trim().split([' ', '.']).flat_map(str::parse);
    numbers.next().zip(numbers.next())
}

/// Puts the code of a start side by side, since each process maps code 64 KiB at a time.
fn gathering_script() -> String {
    // A symbol's hash tells one instance of a generic function from the many that a start does not
    // call. Another compiler makes other hashes, and then the names alone match.
    let own = START_FUNCTIONS.lines().filter(|symbol| symbol.starts_with("_ZN"));
    let names = own.filter_map(|symbol| Some(symbol.rsplit_once("17h")?.0));
    let names: BTreeSet<_> = names.map(|name| format!("{name}17h")).collect();
    let starts = START_FUNCTIONS.lines().chain(names.iter().map(String::as_str));
    let pattern = |start| format!("*(.text.{start}* .text.unlikely.{start}*)\n");
    let patterns: String = starts.map(pattern).collect();
    format!("SECTIONS {{ .text.start : {{ *libc.a:*(.text)\n{patterns} }} }} INSERT BEFORE .text;")
}
