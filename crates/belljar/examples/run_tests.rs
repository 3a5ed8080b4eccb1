//! Writes a file into a private workspace, runs a command on it, and streams what that prints.

use std::io::Write;
use std::time::Duration;

use belljar::{Belljar, Command, Event, SandboxSpec};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Belljar::new()?.temporary(SandboxSpec::new().no_workspace()).await?;
    sandbox.files()?.write("test.sh", "test $((2 + 2)) = 4 && echo passed").await?;

    let command = Command::new("sh").arg("test.sh").timeout(Duration::from_secs(60));
    let mut child = sandbox.exec()?.start(command).await?;
    let outcome = loop {
        match child.next().await? {
            Event::Stdout(bytes) | Event::Stderr(bytes) => std::io::stdout().write_all(bytes)?,
            Event::Ended(outcome) => break outcome,
            _ => {}
        }
    };
    println!("{} after {} ms", outcome.state, outcome.duration_ms);
    Ok(sandbox.remove().await?)
}
