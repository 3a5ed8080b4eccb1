//! The tools that review and undo work. None applies changes: only a person does that.

use std::io::{self, Write};

use belljar_base::blocking;
use belljar_sandbox::Sandbox;
use belljar_wire::{ErrorCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Hints, Tool, ToolOutput};
use crate::changes::{Change, Changes, Style};
use crate::checkpoint::Checkpoints;

const LONGEST_PATCH: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// Letters, digits, '.', '_' and '-'.
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Restored {
    /// Letters, digits, '.', '_' and '-'.
    name: String,
    /// A new checkpoint, which holds the files that were replaced.
    kept_as: String,
}

#[derive(Serialize, JsonSchema)]
struct Shown {
    changes: Vec<Change>,
    patch: String,
    /// The patch has more than its first MiB.
    truncated: bool,
}

/// Takes bytes until it is full.
struct Bounded(Vec<u8>);

pub(super) fn all(sandbox: &Sandbox) -> [Tool; 3] {
    let own = sandbox.clone();
    let about = "Show every change to the workspace as a diff. The user reviews and applies it.";
    let show = Tool::typed("show_changes", about, move |_: Nothing, _| show_changes(own.clone()));

    let own = sandbox.clone();
    let about = "Save the workspace and home folder under a name, to restore later.";
    let save = Tool::typed("checkpoint", about, move |Named { name }, _| {
        let sandbox = own.clone();
        async move {
            Checkpoints::of(&sandbox)?.create_own(&name).await?;
            Ok(ToolOutput::new(format!("Saved the checkpoint {name}."), json!(Named { name })))
        }
    });

    let own = sandbox.clone();
    let about = "Put the workspace and home folder back to a checkpoint. Ends every process.";
    let restore = Tool::typed("restore_checkpoint", about, move |Named { name }, _| {
        let sandbox = own.clone();
        async move {
            let kept_as = Checkpoints::of(&sandbox)?.restore_own(&name).await?.kept_as;
            let text = format!(
                "Restored the checkpoint {name}. Every process was ended. The files that it \
                 replaced are kept as the checkpoint {kept_as}."
            );
            Ok(ToolOutput::new(text, json!(Restored { name, kept_as })))
        }
    });

    let can_save = || Checkpoints::of(sandbox).map(drop);
    [
        show.returning::<Shown>()
            .with_hints(Hints::READ_ONLY)
            .available_if(Changes::held_by(sandbox).map(drop)),
        save.returning::<Named>().with_hints(Hints::ADDITIVE).available_if(can_save()),
        restore
            .returning::<Restored>()
            .with_hints(Hints::DESTRUCTIVE.with_idempotent(true))
            .available_if(can_save()),
    ]
}

async fn show_changes(sandbox: Sandbox) -> Result<ToolOutput> {
    let diff = Changes::held_by(&sandbox)?.diff().await?;
    let hidden = belljar_provider::hidden_paths(&sandbox.workspace(), &sandbox.record().spec.hide)?;
    let shown = blocking(move || {
        let diff =
            diff.withholding(|path| hidden.matched_path_or_any_parents(path, false).is_ignore());
        let mut patch = Bounded(Vec::new());
        let truncated = match diff.write_as(Style::Readable, &mut patch) {
            Err(error) if error.code() == ErrorCode::LimitExceeded => true,
            written => written.map(|()| false)?,
        };
        Ok(Shown {
            changes: diff.changes(),
            patch: String::from_utf8_lossy(&patch.0).into_owned(),
            truncated,
        })
    });
    let shown = shown.await?;
    let list: String = shown.changes.iter().map(|change| format!("{change}\n")).collect();
    let text = match shown.truncated {
        _ if list.is_empty() => "Nothing has changed.".to_owned(),
        true => format!("{list}\n{}\n[The rest is left out: read the files.]", shown.patch),
        false => format!("{list}\n{}", shown.patch),
    };
    Ok(ToolOutput::new(text, json!(shown)))
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match LONGEST_PATCH - self.0.len() {
            0 => Err(io::ErrorKind::FileTooLarge.into()),
            room => self.0.write(&bytes[..bytes.len().min(room)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
