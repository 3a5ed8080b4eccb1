//! What the adapter asks of the server that mounts it.

use std::pin::Pin;
use std::time::Duration;

use axum::body::Body;
use belljar::{Belljar, Options, Result, Sandbox};
use futures_util::future::BoxFuture;
use tokio::io::AsyncRead;

use crate::refusal::Answer;

pub type Reader = Pin<Box<dyn AsyncRead + Send>>;

/// The server as one client sees it. Each step is subject to the server's policy and quotas.
pub trait Tenant: Send + Sync {
    /// Nothing, for the operator.
    fn name(&self) -> Option<&str>;
    fn belljar(&self) -> &Belljar;
    /// Whether the client's token reaches this sandbox or, without one, all.
    fn reach(&self, sandbox: Option<&str>) -> Result<()>;
    /// Whether the token that the server calls `holder` still works.
    fn knows(&self, holder: &str) -> bool;

    /// The options that each new sandbox gets.
    fn defaults(&self) -> Result<Options>;
    fn may_run(&self, image: &str) -> bool;
    /// The highest that the policy allows of a limit that is a time.
    fn longest(&self, limit: &str) -> Option<Duration>;
    /// Where the names beneath it lead to the server, with a port if that is unusual.
    fn preview_domain(&self) -> Option<String>;

    /// A sandbox to work in.
    fn served(&self, name: &str) -> Result<Sandbox>;
    /// A sandbox to describe or to stop.
    fn held(&self, name: &str) -> Result<Sandbox>;
    fn create(&self, name: &str, from: Option<&str>, options: Options) -> Step;
    fn extend(&self, sandbox: &Sandbox, ttl: Duration) -> Step;
    fn change_hosts(&self, name: &str, allowed: &[String], denied: &[String]) -> Step;
    /// It takes the place of any that has the name.
    fn checkpoint(&self, sandbox: &Sandbox, name: &str) -> Step;
    fn remove_checkpoint(&self, name: &str) -> Step;
    fn remove(&self, name: &str) -> Step;

    fn json(&self, body: Body) -> BoxFuture<'static, Result<Vec<u8>>>;
    fn upload(&self, body: Body) -> Result<Reader>;
    /// As `upload`, for what a person types, with pauses of any length.
    fn input(&self, body: Body) -> Result<Reader>;
    fn largest_message(&self) -> u64;
    /// Completes when a shutdown ends what only watches or, if `is_work`, all work.
    fn shutdown(&self, is_work: bool) -> BoxFuture<'static, belljar::Error>;
}

pub type Step = BoxFuture<'static, Answer<()>>;
