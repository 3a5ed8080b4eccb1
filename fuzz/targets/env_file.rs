//! An error is one line, and what was read can be quoted and read back.
#![no_main]

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;

use belljar_spec::{Pair, env_file};
use rustix::fs::{MemfdFlags, memfd_create};

fn read(bytes: &[u8]) -> belljar_wire::Result<Vec<Pair>> {
    let mut file = File::from(memfd_create("env", MemfdFlags::CLOEXEC).unwrap());
    file.write_all(bytes).unwrap();
    env_file::read(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())
}

fn line(Pair { name, value }: &Pair) -> String {
    let Some(value) = value else { return format!("export {name}\n") };
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\r', "\\r");
    format!("export {name}=\"{value}\"\n")
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match read(bytes) {
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        Ok(pairs) => {
            assert!(pairs.iter().all(|pair| !pair.name.is_empty() && !pair.name.contains('=')));
            assert_eq!(read(pairs.iter().map(line).collect::<String>().as_bytes()), Ok(pairs));
        }
    }
});
