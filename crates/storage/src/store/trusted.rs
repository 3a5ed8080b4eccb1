//! What the user has accepted of each project's `belljar.toml`.

use std::io;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Store, make_private};
use crate::json;

const VERSION: u32 = 1;
const FOLDER: &str = "trusted";

#[derive(Serialize, Deserialize)]
struct Trusted {
    version: u32,
    fingerprints: Vec<String>,
}

impl Store {
    pub fn trusted(&self, file: &Path) -> Result<Vec<String>> {
        let record = json::load(&self.trust_record(file), VERSION, "run `belljar trust` again")?;
        Ok(record.map(|it: Trusted| it.fingerprints).unwrap_or_default())
    }

    pub fn trust(&self, file: &Path, fingerprints: &[String]) -> Result<()> {
        make_private(&self.root.join(FOLDER))?;
        let record = Trusted { version: VERSION, fingerprints: fingerprints.to_vec() };
        json::save(&self.trust_record(file), &record)
    }

    /// Says whether it was trusted.
    pub fn distrust(&self, file: &Path) -> Result<bool> {
        let record = self.trust_record(file);
        match std::fs::remove_file(&record) {
            Ok(()) => self.flush_name(&record).map(|()| true),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::io("remove", &record, cause)),
        }
    }

    fn trust_record(&self, file: &Path) -> PathBuf {
        let digest = Sha256::digest(file.as_os_str().as_encoded_bytes());
        let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        self.root.join(FOLDER).join(name + ".json")
    }
}
