//! What E2B's protocol knows of a sandbox and Belljar does not. It lies in the sandbox's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar::state::json;
use belljar::{Belljar, Error, Result};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// Of a sandbox's name, which is its id. The rest is random, since its ports' names hold it.
const PREFIX: &str = "e2b";
const ID_BYTES: usize = 12;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub template: String,
    pub metadata: BTreeMap<String, String>,
    pub started_at_ms: u64,
    /// When its time is up or, if it is paused, when it was.
    pub ends_at_ms: u64,
    pub is_paused: bool,
    pub on_timeout: Ending,
    /// Traffic resumes it, for this many seconds.
    pub resumes_for: Option<u32>,
    /// It is removed when it has been paused for this many seconds.
    pub kept_for: Option<u32>,
    /// Whether its ports need no token.
    pub is_public: bool,
    pub egress: Egress,
    /// Those that the server's policy gave it.
    pub usual_hosts: Vec<String>,
    pub keys: Vec<Keys>,
    pub request: Option<Request>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Kill,
    Pause,
    /// A pause that keeps only its files.
    Stop,
}

/// What it may connect to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Egress {
    pub allowed: Vec<String>,
    /// Not even the usual hosts.
    pub denies_the_rest: bool,
}

/// A sandbox's own tokens. They stand for the server's token that they were given to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub holder: String,
    pub access: String,
    pub traffic: String,
}

/// The request that made it, if that may be repeated.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub key: String,
    pub digest: String,
}

impl Record {
    pub fn load(file: &Path) -> Result<Option<Self>> {
        json::load(file, VERSION, "remove the sandbox with `belljar rm`")
    }

    /// When something is to become of it.
    pub fn due_at_ms(&self) -> Option<u64> {
        let after = if self.is_paused { self.kept_for? } else { 0 };
        Some(self.ends_at_ms.saturating_add(u64::from(after) * 1000))
    }

    pub fn is_due(&self) -> bool {
        self.due_at_ms().is_some_and(|due| due <= json::now_ms())
    }
}

impl Keys {
    pub fn new(holder: &str) -> Result<Self> {
        let (access, traffic) = (random_hex::<32>()?, random_hex::<32>()?);
        Ok(Self { holder: holder.to_owned(), access, traffic })
    }
}

pub fn new_id() -> Result<String> {
    Ok(format!("{PREFIX}{}", random_hex::<ID_BYTES>()?))
}

pub fn is_id(name: &str) -> bool {
    let digits = name.strip_prefix(PREFIX).filter(|digits| digits.len() == 2 * ID_BYTES);
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn file(belljar: &Belljar, id: &str) -> Result<PathBuf> {
    Ok(belljar.record_files(id)?[0].with_file_name("e2b.json"))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom(&mut bytes, GetRandomFlags::empty())
        .map_err(|cause| Error::os("make up a token", cause))?;
    Ok(hex(&bytes))
}
