use std::fmt;
use std::sync::Arc;

use belljar_wire::{Error, Result};
use futures_util::future::BoxFuture;

/// A source of the token for a repository's host. It is asked afresh for each request, and its
/// answer is neither stored nor shown to the sandbox.
#[derive(Clone)]
pub struct Token(Arc<dyn Fn() -> BoxFuture<'static, Result<String>> + Send + Sync>);

impl Token {
    /// Reads this process's environment variable.
    pub fn from_env(variable: impl Into<String>) -> Self {
        let variable = variable.into();
        Self::from_fn(move || {
            let value = std::env::var(&variable).ok().filter(|value| !value.trim().is_empty());
            std::future::ready(value.ok_or_else(|| {
                Error::invalid(format!("the variable {variable} has no token"))
                    .with_hint("export it, or name another with --token-env")
            }))
        })
    }

    /// Calls a function, which may make a short-lived token each time.
    pub fn from_fn<F>(ask: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(ask())))
    }

    pub(super) async fn ask(source: Option<&Self>) -> Result<Option<String>> {
        let Some(Self(ask)) = source else { return Ok(None) };
        let answer = ask().await?;
        let token = answer.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || token.contains(char::is_control) {
            return Err(Error::invalid("the token is empty, or more than one line"));
        }
        Ok(Some(token.to_owned()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Token").finish_non_exhaustive()
    }
}
