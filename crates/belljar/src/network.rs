//! Ports that the host can reach. Allowed hosts and secrets are options of a
//! [`SandboxSpec`](crate::SandboxSpec).
//!
//! ```no_run
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let server = belljar::Command::shell("python3 -m http.server 8000");
//! let server = sandbox.processes()?.spawn(server).await?;
//! let ports = sandbox.ports()?;
//! ports.wait_for_process(&server.id, 8000).await?;
//! println!("{}", ports.publish(8000).await?.url);
//! # Ok(())
//! # }
//! ```

#[doc(hidden)]
pub use belljar_network::http_client;
pub use belljar_network::{PublishedPort, WaitingHost};
pub use belljar_sandbox::{Ports, TemporaryPort};
pub use belljar_spec::{
    AllowRule, Requests, Secret, parse_listen, parse_port, parse_rule as host_rule,
};
pub use belljar_wire::network::HostRule;
