//! Secrets that clients give by value. Each is a file in the state folder, from which a sandbox
//! can start again without its client.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar::internal::{HeldFolder, SECRETS_FOLDER, check_name, secret_parts};
use belljar::{Error, ErrorCode, Result, SandboxSpec};

use super::Server;

const PREFIX: &str = "value-";
const MOST_AT_ONCE: usize = 1000;

impl Server {
    /// Adds secrets to `spec`. Their files stay while the folder is held, and then while the
    /// sandbox names them.
    pub async fn keep_secrets(
        &self,
        sandbox: &str,
        given: &BTreeMap<String, String>,
        mut spec: SandboxSpec,
    ) -> Result<(SandboxSpec, Option<HeldFolder>)> {
        if given.is_empty() {
            return Ok((spec, None));
        }
        if given.len() > MOST_AT_ONCE {
            let message = format!("a sandbox can have at most {MOST_AT_ONCE} secrets");
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        let folder = HeldFolder::open(self.secrets_folder(sandbox)?).await?;
        for (binding, value) in given {
            let Ok((name, rule, None)) = secret_parts(binding) else {
                return Err(Error::invalid("each key of secrets must be NAME@HOST[:PORT]"));
            };
            self.policy.judge("allow_host", rule.to_string())?;
            let file = store(&folder.path, value);
            let file = file.map_err(|cause| Error::io("keep a secret in", &folder.path, cause))?;
            spec = spec.secret_file(&name, &rule.to_string(), file);
        }
        Ok((spec, Some(folder)))
    }

    /// Removes the values that a sandbox, which may be gone, no longer names.
    pub async fn sweep_secrets(&self, sandbox: &str) {
        let Some(folder) = self.secrets_folder(sandbox).ok().filter(|it| it.exists()) else {
            return;
        };
        let (belljar, name) = (self.belljar.clone(), sandbox.to_owned());
        let swept = HeldFolder::tidy(folder, move |folder| {
            let named = match belljar.open(&name) {
                Err(error) if error.code() == ErrorCode::NotFound => return Ok(true),
                opened => opened?.rights()?.get("secret").map(|list| list.to_string()),
            };
            let Some(named) = named else { return Ok(true) };
            let is_named = |file: &Path| {
                named.contains(&*file.file_name().unwrap_or_default().to_string_lossy())
            };
            let mut unused = values(folder).filter(|file| !is_named(file));
            let removed = unused.try_for_each(std::fs::remove_file);
            removed.map(|()| false).map_err(|cause| Error::io("tidy", folder, cause))
        });
        if let Err(error) = swept.await {
            tracing::warn!(sandbox, cause = error.message(), "unused secrets were not removed");
        }
    }

    /// Catches up with what has been removed without the server.
    pub async fn sweep_all_secrets(&self) {
        let folders = std::fs::read_dir(self.belljar.state_folder().join(SECRETS_FOLDER));
        let names: Vec<_> =
            folders.into_iter().flatten().flatten().map(|it| it.file_name()).collect();
        for name in names {
            self.sweep_secrets(&name.to_string_lossy()).await;
        }
    }

    fn secrets_folder(&self, sandbox: &str) -> Result<PathBuf> {
        check_name("a sandbox's name", sandbox)?;
        Ok(self.belljar.state_folder().join(SECRETS_FOLDER).join(sandbox))
    }
}

fn values(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX)).map(|it| it.path())
}

/// The same value gets the same file, so that a repeated request changes no option.
fn store(folder: &Path, value: &str) -> io::Result<PathBuf> {
    let has_value = |file: &PathBuf| std::fs::read(file).is_ok_and(|it| it == value.as_bytes());
    if let Some(file) = values(folder).filter(has_value).min() {
        return Ok(file);
    }
    let mut file = tempfile::Builder::new().prefix(PREFIX).rand_bytes(12).tempfile_in(folder)?;
    file.write_all(value.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.keep()?.1)
}
