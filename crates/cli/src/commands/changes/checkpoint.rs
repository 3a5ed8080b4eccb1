//! `checkpoint create`, `restore`, `ls` and `rm`.

use std::time::{Duration, UNIX_EPOCH};

use belljar::Result;
use belljar::checkpoint::CheckpointInfo;
use serde_json::json;

use crate::commands::{Context, lifecycle};
use crate::report;

#[derive(clap::Subcommand)]
pub enum Checkpoint {
    /// Save a sandbox's workspace and home folder
    Create(Pair),
    /// End a sandbox's processes, checkpoint its files, and put them back as they were
    Restore(Pair),
    /// List the checkpoints
    #[command(alias = "list")]
    Ls,
    /// Remove checkpoints; what was built on them keeps working
    Rm {
        /// The checkpoints
        #[arg(value_name = "CHECKPOINT", required = true)]
        names: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Pair {
    /// The sandbox
    name: String,
    /// The checkpoint
    checkpoint: String,
}

impl Checkpoint {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Context { belljar, format } = context;
        match self {
            Self::Create(Pair { name, checkpoint }) => {
                let info = belljar.open(&name)?.checkpoints()?.create(&checkpoint).await?;
                format.print(&info, || checkpoint)
            }
            Self::Restore(Pair { name, checkpoint }) => {
                let checkpoints = belljar.open(&name)?.checkpoints()?;
                let kept_as = checkpoints.restore(&checkpoint).await?.kept_as;
                format.print(&json!({ "restored": checkpoint, "kept_as": kept_as }), || {
                    format!("The files that it replaced are kept as the checkpoint {kept_as}")
                })
            }
            Self::Ls => {
                let listed = belljar.list_checkpoints()?.into_iter();
                let all: Vec<_> =
                    listed.filter_map(|info| info.map_err(report::note).ok()).collect();
                let heading = ["NAME", "SANDBOX", "CREATED", "SIZE", "WORKSPACE"];
                format.print(&all, || report::table(heading, all.iter().map(row)))
            }
            Self::Rm { names } => {
                let failures = belljar.remove_checkpoints(&names).await;
                lifecycle::report_removal(context, &names, failures)
            }
        }
    }
}

fn row(info: &CheckpointInfo) -> [String; 5] {
    let created = UNIX_EPOCH + Duration::from_millis(info.created_at_ms);
    [
        info.name.clone(),
        info.sandbox.clone(),
        humantime::format_rfc3339_seconds(created).to_string(),
        indicatif::BinaryBytes(info.bytes).to_string(),
        info.workspace.as_ref().map_or("private".to_owned(), |path| path.display().to_string()),
    ]
}
