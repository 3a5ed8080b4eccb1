//! Secrets that clients give by value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar::network::Secret;
use belljar::state::{HeldFolder, SECRETS_FOLDER, check_name};
use belljar::{Error, ErrorCode, Result, SandboxSpec};

use super::Server;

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
        let mut bindings = Vec::new();
        for binding in given.keys() {
            let Ok(Secret { name, rule, file: None }) = Secret::parse(binding) else {
                return Err(Error::invalid("each key of secrets must be NAME@HOST[:PORT]"));
            };
            self.policy.judge("allow_host", rule.to_string())?;
            bindings.push((name, rule.to_string()));
        }
        let values: Vec<_> = given.values().map(String::as_str).collect();
        let files = folder.keep_secrets(self.belljar.state_folder(), &values)?;
        for ((name, host), file) in bindings.iter().zip(files) {
            spec = spec.secret_file(name, host, file);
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
            let mut unused = HeldFolder::secret_files(folder).filter(|file| !is_named(file));
            let removed = unused.try_for_each(std::fs::remove_file);
            removed.map(|()| false).map_err(|cause| Error::io("tidy", folder, cause))
        });
        if let Err(error) = swept.await {
            tracing::warn!(sandbox, cause = error.message(), "unused secrets were not removed");
        }
    }

    /// Catches up with what has been removed without the server, and seals values that lie in clear.
    pub async fn sweep_all_secrets(&self) {
        if let Err(error) = HeldFolder::seal_secrets(self.belljar.state_folder()) {
            tracing::warn!(cause = error.message(), hint = error.hint(), "secrets lie in clear");
        }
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
