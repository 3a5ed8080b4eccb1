//! Starts a process in a lasting sandbox, waits until it is ready, reads its log and ends it.

use belljar::{Belljar, Command, LogOptions, SandboxSpec};

#[tokio::main]
async fn main() -> belljar::Result<()> {
    let spec = SandboxSpec::new().no_workspace();
    let (sandbox, origin) = Belljar::new()?.get_or_create("example", spec).await?;
    println!("{origin:?}: {}", sandbox.name());

    let processes = sandbox.processes()?;
    let id = processes.spawn(Command::shell("echo ready; sleep 600")).await?.id;
    processes.wait_for_text(&id, "^ready$").await?;

    let mut logs = processes.logs(&id, LogOptions::new().tail(10)).await?;
    while let Some(chunk) = logs.next().await? {
        print!("{}", String::from_utf8_lossy(&chunk.bytes));
    }
    println!("{id} is {}", processes.kill(&id).await?.state);
    sandbox.remove().await
}
