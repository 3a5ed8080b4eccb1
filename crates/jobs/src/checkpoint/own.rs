//! Checkpoints as a sandbox's agent sees them: its own, and no others.

use belljar_base::name;
use belljar_storage::{Saved, Taken};
use belljar_wire::{Error, ErrorCode, Result};

use super::{Checkpoints, Restored};

/// Leaves room in a name for a random ending.
const LONGEST_STEM: usize = 50;

impl Checkpoints {
    /// If another sandbox's checkpoint has the name, the user sees this one under a longer one.
    pub(crate) async fn create_own(&self, alias: &str) -> Result<()> {
        name::check("a checkpoint's name", alias)?;
        let lock = self.sandbox.lock().await?;
        if self.own()?.iter().any(|(own, _)| own == alias) {
            let message = format!("this sandbox has a checkpoint named {alias} already");
            return Err(
                Error::new(ErrorCode::AlreadyExists, message).with_hint("choose another name")
            );
        }
        match self.take(alias, alias, Taken::Refuse, lock.as_ref()).await {
            Err(error) if error.code() == ErrorCode::AlreadyExists => {
                let name = name::random(&alias[..alias.len().min(LONGEST_STEM)])?;
                self.take(&name, alias, Taken::Refuse, lock.as_ref()).await
            }
            created => created,
        }
        .map(drop)
    }

    pub(crate) async fn restore_own(&self, alias: &str) -> Result<Restored> {
        name::check("a checkpoint's name", alias)?;
        let missing = || {
            let message = format!("this sandbox has no checkpoint named {alias}");
            Error::new(ErrorCode::NotFound, message)
        };
        let own = self.own()?;
        if let Some((_, name)) = own.iter().find(|(own, _)| own == alias) {
            let check = |saved: &_| self.is_own(saved).then_some(()).ok_or_else(missing);
            return self.restore_checked(name, check).await;
        }
        let hint = match own.into_iter().map(|(alias, _)| alias).collect::<Vec<_>>().join(", ") {
            aliases if aliases.is_empty() => "it has none".to_owned(),
            aliases => format!("it has {aliases}"),
        };
        Err(missing().with_hint(hint))
    }

    fn is_own(&self, saved: &Saved) -> bool {
        saved.sandbox == self.sandbox.name()
            && saved.sandbox_created_at_ms == self.sandbox.record().created_at_ms
    }

    /// Their aliases and names, the oldest first.
    fn own(&self) -> Result<Vec<(String, String)>> {
        let all = self.shelf.load_all(&self.sandbox.host().store)?.into_iter().flatten();
        let mut own: Vec<_> = all.filter(|(_, saved)| self.is_own(saved)).collect();
        own.sort_by_key(|(_, saved)| saved.created_at_ms);
        Ok(own.into_iter().map(|(name, saved)| (saved.alias, name)).collect())
    }
}
