//! What a sandbox has used in all its runs, and what all of a state folder's have, even removed ones.

use std::path::{Path, PathBuf};

use belljar_wire::Result;
use belljar_wire::life::Totals;
use serde::{Deserialize, Serialize};

use crate::{Lock, json};

const VERSION: u32 = 1;

/// Those of a sandbox's folder, or of a state folder.
pub struct Ledger(PathBuf);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    totals: Totals,
}

impl Ledger {
    pub fn of(folder: &Path) -> Self {
        Self(folder.join("totals.json"))
    }

    pub fn read(&self) -> Result<Totals> {
        match json::load(&self.0, VERSION, "delete it") {
            // A power cut can empty it, and counting starts again.
            Err(error) if json::is_damaged(&error) => Ok(Totals::default()),
            loaded => Ok(loaded?.map(|it: Stored| it.totals).unwrap_or_default()),
        }
    }

    pub async fn add(&self, used: Totals) -> Result<()> {
        let _alone = Lock::exclusive(&self.0.with_extension("lock")).await?;
        json::save_unflushed(&self.0, &Stored { version: VERSION, totals: self.read()?.plus(used) })
    }
}
