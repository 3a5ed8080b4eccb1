use std::net::SocketAddr;
use std::time::Duration;

use belljar_sandbox::Command;
use belljar_wire::{Error, Restart, Result};
use serde::{Deserialize, Serialize};

const DEFAULT_GRACE: Duration = Duration::from_secs(5);

/// How to run a release of an app, and how to know that it is ready.
#[derive(Clone, Debug)]
pub struct AppSpec {
    pub(super) command: Command,
    pub(super) serving: Serving,
    pub(super) listen: Option<SocketAddr>,
}

/// The part that stays with a release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Serving {
    pub port: Option<u16>,
    pub health_path: Option<String>,
    pub health_timeout: Duration,
    pub drain_timeout: Duration,
}

impl AppSpec {
    /// `command` runs in the release's folder, and must listen on the loopback port in `PORT`. Its
    /// grace period is five seconds by default.
    pub fn new(mut command: Command) -> Self {
        command.spec.grace.get_or_insert(DEFAULT_GRACE);
        command.spec.restart = Restart::Always;
        let serving = Serving {
            port: None,
            health_path: None,
            health_timeout: Duration::from_secs(60),
            drain_timeout: Duration::from_secs(30),
        };
        Self { command, serving, listen: None }
    }

    /// A path that must answer a GET with 2xx or 3xx. Without one, the port need only accept.
    pub fn health(mut self, path: impl Into<String>) -> Self {
        self.serving.health_path = Some(path.into());
        self
    }

    /// How long it has to become healthy; a minute by default.
    pub fn health_timeout(mut self, timeout: Duration) -> Self {
        self.serving.health_timeout = timeout;
        self
    }

    /// How long the release that it replaces has to finish its requests; 30 seconds by default.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.serving.drain_timeout = timeout;
        self
    }

    /// The port, for a program that does not read `PORT`. Two releases cannot share one, so requests
    /// wait while one replaces the other.
    pub fn port(mut self, port: u16) -> Self {
        self.serving.port = Some(port);
        self
    }

    /// The host address of the app's URL; by default, a free port on the loopback. Whoever can
    /// reach the address can reach the app.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { listen: Some(address), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Serving { port, health_path, health_timeout, .. } = &self.serving;
        let is_path = |path: &&String| {
            path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if let Some(path) = health_path.as_ref().filter(|path| !is_path(path)) {
            let error = Error::invalid(format!("{path:?} cannot be the health path"));
            return Err(
                error.with_hint("start it with /, and percent-encode what a URL cannot hold")
            );
        }
        let problems = [
            (*port == Some(0), "--port is a number from 1 to 65535"),
            (health_timeout.is_zero(), "--health-timeout must be more than 0"),
            (self.command.spec.timeout.is_some(), "an app has no timeout"),
        ];
        let problem = problems.into_iter().find(|(is_wrong, _)| *is_wrong);
        problem.map_or(Ok(()), |(_, problem)| Err(Error::invalid(problem)))
    }
}
