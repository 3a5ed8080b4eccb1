//! Prints the median seconds that `true` takes in a live sandbox, and then on the host.

use std::time::Instant;

use belljar::{Belljar, Command, SandboxSpec};

const ROUNDS: usize = 2000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Belljar::new()?.temporary(SandboxSpec::new().no_workspace()).await?;
    let exec = sandbox.exec()?;
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let start = Instant::now();
        assert!(exec.run(Command::new("true")).await?.outcome.success());
        inside.push(start.elapsed());

        let start = Instant::now();
        assert!(std::process::Command::new("true").output()?.status.success());
        outside.push(start.elapsed());
    }
    for mut times in [inside, outside] {
        times.sort();
        println!("{}", times[ROUNDS / 2].as_secs_f64());
    }
    Ok(sandbox.remove().await?)
}
