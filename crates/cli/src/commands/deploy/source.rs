//! What both kinds of deploy take, and how they show their progress.

use std::path::PathBuf;
use std::sync::Mutex;

use belljar::deploy::{Phase, Progress, Source};
use belljar::with;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::report;

#[derive(clap::Args)]
#[command(about = None)]
pub struct SourceOptions {
    /// The sandbox, which is made if it does not exist
    pub name: String,

    /// The folder to deploy
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Shell text that installs its dependencies, or '' for none [default: by its manifests]
    #[arg(long, value_name = "CMD")]
    install: Option<String>,

    /// A host that may be reached while the install runs
    #[arg(long, value_name = "HOST")]
    install_allow_host: Vec<String>,
}

impl SourceOptions {
    pub fn source(&self) -> Source {
        let source = with(Source::new(&self.folder), self.install.as_ref(), Source::install);
        let bar = Mutex::new(None);
        self.install_allow_host.iter().fold(source, Source::install_allow_host).on_progress(
            move |progress| {
                if let Ok(mut bar) = bar.lock() {
                    show(progress, &mut bar);
                }
            },
        )
    }
}

fn show(progress: Progress, bar: &mut Option<ProgressBar>) {
    let doing = match progress {
        Progress::Sent { bytes, total_bytes, .. } => {
            return bar.get_or_insert_with(|| new_bar(total_bytes)).set_position(bytes);
        }
        Progress::Waiting => "waiting for another deploy",
        Progress::Began(Phase::Preflight) => "proving the limits",
        Progress::Began(Phase::Upload) => "uploading",
        Progress::Began(Phase::Install) => "installing",
        Progress::Began(Phase::Launch) => "starting",
        Progress::Began(Phase::HealthCheck) => "waiting for it to be healthy",
        Progress::Began(Phase::Drain) => "draining the old release",
        _ => return,
    };
    *bar = None;
    report::note(doing);
}

/// It is drawn only on a terminal.
fn new_bar(total_bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {binary_bytes} of {binary_total_bytes}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total_bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}
