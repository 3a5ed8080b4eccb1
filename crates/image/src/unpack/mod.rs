//! Unpacks an archive with two jailed processes: one takes the compression off, and one makes the
//! files. The plain archive passes through this process, so neither is trusted with its digest.

mod extract;
mod inside;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_base::units::Size;
use belljar_storage::images::{Digest, Hasher};
use belljar_wire::{Error, ErrorCode, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

pub use self::inside::{is_archive, serve_unpack};
use crate::blob::{Blob, CHUNK};
use crate::documents::quote;

/// The first argument that makes the binary one of the two.
pub const UNPACK_ARGUMENT: &str = "__unpack";
const LONGEST_REPORT: u64 = 8 << 10;

/// What the archives of one image may take together.
pub struct Allowance {
    pub limit: u64,
    passed: AtomicU64,
}

pub struct Unpacked {
    /// Of the archive without its compression.
    pub digest: Digest,
    pub bytes: u64,
}

impl Allowance {
    pub fn new(limit: u64) -> Self {
        Self { limit, passed: AtomicU64::new(0) }
    }

    /// Returns what is left.
    fn spend(&self, bytes: u64) -> Result<u64> {
        let passed = self.passed.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        self.limit.checked_sub(passed).ok_or_else(|| too_large(self.limit))
    }
}

pub fn too_large(limit: u64) -> Error {
    Error::new(ErrorCode::LimitExceeded, format!("unpacked, it takes more than {}", Size(limit)))
        .with_hint("--max-size raises the limit of `belljar image pull` and `load`")
}

/// Fills the folder `top`. `empty` is another, which stays so. `on_chunk` hears of each piece read.
pub async fn unpack(
    binary: &Path,
    mut blob: Blob<'_>,
    [top, empty]: [&Path; 2],
    allowance: &Allowance,
    on_chunk: &(dyn Fn(u64) + Sync),
) -> Result<Unpacked> {
    let left = allowance.spend(0)?.to_string();
    let (inflater, mut compressed, mut plain) = start(binary, &[empty.as_os_str()])?;
    let (extractor, mut to_extract, _) = start(binary, &[top.as_os_str(), left.as_ref()])?;
    // A process that has stopped reading says why in its report, unless the bytes were wrong.
    let download = async {
        while let Some(chunk) = blob.next().await? {
            on_chunk(chunk.len() as u64);
            let _ = compressed.write_all(&chunk).await;
        }
        drop(compressed);
        Ok(())
    };
    let pass_on = async {
        let (mut hasher, mut buffer) = (Hasher::default(), vec![0; CHUNK]);
        loop {
            let count = plain.read(&mut buffer).await;
            let chunk = &buffer[..count.map_err(|cause| Error::os("unpack", cause))?];
            if chunk.is_empty() {
                drop(to_extract);
                return Ok(hasher.finish());
            }
            allowance.spend(chunk.len() as u64)?;
            hasher.update(chunk);
            let _ = to_extract.write_all(chunk).await;
        }
    };
    let ((), digest) = tokio::try_join!(download, pass_on)?;
    report(inflater).await?;
    let bytes = report(extractor).await?.ok_or_else(|| too_large(allowance.limit))?;
    Ok(Unpacked { digest, bytes })
}

fn start(binary: &Path, arguments: &[&OsStr]) -> Result<(Child, ChildStdin, ChildStdout)> {
    let mut command = Command::new(binary);
    command.arg0("belljar").arg(UNPACK_ARGUMENT).args(arguments).env_clear().kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|cause| {
        Error::io("run", binary, cause).with_code(ErrorCode::ProviderUnavailable)
    })?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
    // Fewer turns between the processes. Where the host refuses, it is only slower.
    let _ = rustix::pipe::fcntl_setpipe_size(&stdin, CHUNK);
    let _ = rustix::pipe::fcntl_setpipe_size(&stdout, CHUNK);
    Ok((child, stdin, stdout))
}

async fn report(mut child: Child) -> Result<Option<u64>> {
    let mut said = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        let _ = stderr.take(LONGEST_REPORT).read_to_end(&mut said).await;
    }
    // It may still be writing if it has been taken over.
    let _ = child.kill().await;
    match serde_json::from_slice::<inside::Report>(&said) {
        Ok(report) => report.map_err(|error| Error::new(error.code(), quote(error))),
        Err(_) => {
            let message = format!("the unpacking died: {}", quote(String::from_utf8_lossy(&said)));
            Err(Error::new(ErrorCode::IoError, message))
        }
    }
}
