use std::path::PathBuf;

use belljar_sandbox::Sandbox;
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::record::SessionRecord;
use super::{Session, rescue, setup};

/// What becomes of a retired session's sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retirement {
    /// It is stopped, and can be started again.
    Stop,
    /// It is removed.
    Delete,
}

/// What [`Session::retire`] did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Retired {
    /// Whether the sandbox is gone.
    pub deleted: bool,
    /// The first of `bundles`, which is most often the only one.
    pub bundle: Option<PathBuf>,
    /// Git bundles of the work that was uncommitted or unpushed: the checkout's, then those of the
    /// repositories inside it.
    pub bundles: Vec<PathBuf>,
    /// What went wrong without stopping the retirement, such as a failed teardown.
    pub warnings: Vec<Error>,
}

impl Retired {
    /// The answer for a session that is gone already.
    pub fn gone() -> Self {
        Self { deleted: true, ..Self::default() }
    }
}

impl Session {
    /// Saves what is uncommitted or unpushed, runs teardown, and stops or removes the sandbox. One
    /// whose work cannot be saved is never removed. Retiring twice is harmless.
    pub async fn retire(&self, retirement: Retirement) -> Result<Retired> {
        let (mut record, _turn) = match self.begin().await {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(Retired::gone()),
            begun => begun?,
        };
        let sandbox = &self.sandbox.reserve().await?;
        let (deletes, was_running) = (retirement == Retirement::Delete, sandbox.is_running()?);
        let mut retired = Retired { deleted: deletes, ..Retired::default() };
        let tears_down = !record.is_retired && record.teardown.is_some();
        if tears_down || !deletes {
            // Before teardown, which may clean the checkout.
            match retired.save_work(sandbox, &record).await {
                Err(error) if deletes && was_running => return Err(error),
                Err(error) if deletes => return sandbox.stop().await.and(Err(error)),
                saved => retired.warnings.extend(saved.err()),
            }
            if tears_down {
                let torn_down = setup::tear_down(sandbox, &record, &self.observer).await;
                retired.warnings.extend(torn_down.err());
            }
            record.is_retired = true;
            record.save(sandbox)?;
        }
        sandbox.stop().await?;
        if deletes {
            // Its programs could write until now. It starts again without them.
            let saved = retired.save_work(sandbox, &record).await;
            saved.and(sandbox.stop().await)?;
            // After an `rm --force`, the name may be another sandbox's.
            SessionRecord::of(sandbox)?;
            Sandbox::force_remove(sandbox.host(), sandbox.name()).await?;
        }
        retired.bundle = retired.bundles.first().cloned();
        Ok(retired)
    }
}

impl Retired {
    async fn save_work(&mut self, sandbox: &Sandbox, record: &SessionRecord) -> Result<()> {
        let name = sandbox.name();
        Box::pin(rescue::save(sandbox, record, &mut self.bundles)).await.map_err(|error| {
            let error = error.context(format_args!("cannot save the work of {name}"));
            match error.code() {
                ErrorCode::LimitExceeded => error,
                _ => error.with_code(ErrorCode::Conflict).with_hint(format!(
                    "copy it out with `belljar cp`, then run `belljar rm --force {name}`"
                )),
            }
        })
    }
}
