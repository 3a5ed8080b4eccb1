//! Renames. On E2B the home folder and /tmp are one filesystem, and here they need not be.

use std::path::{Path, PathBuf};

use belljar::state::random_name;
use belljar::{Command, Error, ErrorCode, Result, Sandbox};

/// The files' own copy would leave out pipes and sockets.
const COPY: &str = r#"command -p cp -a "$1" "$2""#;
/// A folder without write permission can be renamed, but not emptied.
const DISCARD: &str = r#"command -p rm -rf "$1" 2>/dev/null ||
    { command -p chmod -R u+rwX "$1"; command -p rm -rf "$1"; }"#;

pub async fn rename(sandbox: &Sandbox, from: &Path, to: &Path) -> Result<()> {
    let files = sandbox.files()?;
    files.stat_link(from).await?;
    files.mkdir(to.parent().unwrap_or(to)).await?;
    match files.rename(from, to).await {
        Err(error) if error.code() == ErrorCode::IoError => {}
        renamed => return renamed,
    }
    // To its end, even if the client hangs up.
    let moved = tokio::spawn(carry(sandbox.clone(), from.to_owned(), to.to_owned()));
    moved.await.map_err(|cause| Error::os("finish a move", cause))?
}

/// Both names change, or neither does.
async fn carry(sandbox: Sandbox, from: PathBuf, to: PathBuf) -> Result<()> {
    let (files, name) = (sandbox.files()?, random_name(".moving")?);
    let (copy, original) = (to.with_file_name(&name), from.with_file_name(name + "-old"));
    let swapped = async {
        run(&sandbox, COPY, &[&from, &copy]).await?;
        files.rename(&from, &original).await?;
        let placed = files.rename(&copy, &to).await;
        if placed.is_err() {
            files.rename(&original, &from).await?;
        }
        placed
    };
    let swapped = swapped.await;
    let spare = if swapped.is_ok() { &original } else { &copy };
    let discarded = run(&sandbox, DISCARD, &[spare]).await;
    swapped.and(discarded).map_err(|error| error.context(format_args!("move {}", from.display())))
}

async fn run(sandbox: &Sandbox, script: &str, paths: &[&PathBuf]) -> Result<()> {
    let command = Command::new("/bin/sh").args(["-c", script, "move"]).args(paths);
    let output = sandbox.exec()?.run(command).await?;
    if output.outcome.exit_code == Some(0) {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(ErrorCode::IoError, said.lines().next().unwrap_or("it was interrupted")))
}
