use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use belljar::{Error, FileKind, Files, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::Context;

#[derive(clap::Args)]
pub struct Cp {
    /// A host path, or NAME:PATH; end it with /. to copy a folder's contents
    source: OsString,

    /// The other kind. A folder that exists is copied into
    #[arg(value_name = "DEST")]
    destination: OsString,
}

impl Cp {
    pub async fn run(self, context: &Context) -> Result<u8> {
        // It draws itself only on a terminal.
        let bar = ProgressBar::no_length();
        let progress = {
            let bar = bar.clone();
            move |bytes| bar.inc(bytes)
        };
        let copied = match (inside(&self.source), inside(&self.destination)) {
            (None, Some((name, destination))) => {
                let file = std::fs::metadata(&self.source).ok().filter(|found| found.is_file());
                style(&bar, file.map(|file| file.len()));
                let upload =
                    async |files: Files| files.upload(&self.source, destination, progress).await;
                context.belljar.open(name)?.with_files(upload).await
            }
            (Some((name, source)), None) => {
                let download = async |files: Files| {
                    let found = files.stat(source).await?;
                    style(&bar, (found.kind == FileKind::File).then_some(found.size));
                    files.download(source, &self.destination, progress).await
                };
                context.belljar.open(name)?.with_files(download).await
            }
            _ => Err(Error::invalid("exactly one side of a copy must be NAME:PATH")
                .with_hint("start a host path that has a colon with ./")),
        };
        bar.finish_and_clear();
        copied?;
        context.format.print(&serde_json::json!({ "bytes": bar.position() }), String::new)
    }
}

/// Splits `NAME:PATH`. An empty path is the workspace.
fn inside(argument: &OsStr) -> Option<(&str, &Path)> {
    let bytes = argument.as_bytes();
    let (name, path) = bytes.split_at(bytes.iter().position(|byte| *byte == b':')?);
    let name = str::from_utf8(name).ok().filter(|name| !name.is_empty() && !name.contains('/'))?;
    Some((name, Path::new(OsStr::from_bytes(if path.len() > 1 { &path[1..] } else { b"." }))))
}

fn style(bar: &ProgressBar, total: Option<u64>) {
    let template = match total {
        Some(_) => "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}",
        None => "{spinner} {binary_bytes}, {binary_bytes_per_sec}",
    };
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    total.inspect(|total| bar.set_length(*total));
}
