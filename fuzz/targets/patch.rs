//! No patch panics, and a true diff turns its old text into its new. The input is a file, a byte 1,
//! and a text that serves as a patch and as the new contents.
#![no_main]

#[path = "../../crates/guest/src/text"]
mod text {
    mod document;
    mod encoding;
    mod mismatch;
    pub mod patch;

    /// Files in memory.
    pub mod transaction {
        use std::collections::HashMap;
        use std::path::{Path, PathBuf};

        use belljar_wire::{Error, Result};

        pub struct Transaction(pub HashMap<PathBuf, Vec<u8>>);

        pub struct Contents {
            pub bytes: Vec<u8>,
            pub mode: Option<u32>,
        }

        impl Transaction {
            pub fn exists(&self, path: &Path) -> bool {
                self.0.contains_key(path)
            }

            pub fn read(&self, path: &Path) -> Result<Contents> {
                let bytes = self.0.get(path).ok_or_else(|| Error::invalid("no such file"))?;
                Ok(Contents { bytes: bytes.clone(), mode: None })
            }

            pub fn add(&mut self, path: PathBuf, contents: Contents) {
                self.write(path, contents);
            }

            pub fn write(&mut self, path: PathBuf, contents: Contents) {
                self.0.insert(path, contents.bytes);
            }

            pub fn remove(&mut self, path: PathBuf) {
                self.0.remove(&path);
            }
        }
    }
}

/// Paths that lead to no real file.
mod files {
    use std::path::{Path, PathBuf};

    use belljar_wire::{OsText, Result};

    pub struct Scope<'a>(pub &'a Path);

    pub enum Access {
        Read,
        Write,
    }

    impl Scope<'_> {
        pub fn entry(&self, name: &OsText, _: Access) -> Result<PathBuf> {
            Ok(self.0.join(name.to_string_lossy().trim_start_matches('/')))
        }

        pub fn resolve(&self, name: &OsText, access: Access) -> Result<PathBuf> {
            self.entry(name, access)
        }
    }
}

use std::path::Path;

use belljar_wire::Result;
use text::transaction::Transaction;

fn patched(file: &[u8], patch: &str) -> Result<Option<Vec<u8>>> {
    let scope = files::Scope(Path::new("/dev/null"));
    let mut files = Transaction([(scope.0.join("f"), file.to_vec())].into());
    text::patch::plan(patch, &scope, &mut files)?;
    Ok(files.0.remove(&scope.0.join("f")))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(cut) = input.iter().position(|byte| *byte == 1) else { return };
    let (file, Ok(text)) = (&input[..cut], str::from_utf8(&input[cut + 1..])) else { return };
    let _ = patched(file, text);

    // A patch keeps a file's own mark and line ends.
    let is_plain = |text: &str| !text.contains(['\0', '\r', '\u{feff}']);
    let Ok(old) = str::from_utf8(file) else { return };
    if old != text && is_plain(old) && is_plain(text) {
        let diff = similar::TextDiff::from_lines(old, text);
        let patch = diff.unified_diff().context_radius(cut % 4).header("a/f", "b/f").to_string();
        let result = patched(file, &patch).map(|bytes| String::from_utf8(bytes.unwrap()).unwrap());
        assert_eq!(result.as_deref(), Ok(text), "{patch}");
    }
});
