use std::io;

/// A step of the set-up that the kernel refused.
#[derive(Debug, thiserror::Error)]
#[error("cannot {operation}")]
pub struct Error {
    pub mechanism: Mechanism,
    pub operation: String,
    #[source]
    pub cause: io::Error,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// Namespaces, the root folder, privileges and filters.
    Isolation,
    /// One path of the plan.
    Mount,
    Overlay,
    Memory,
    Cpus,
    Pids,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(
        mechanism: Mechanism,
        operation: impl Into<String>,
        cause: impl Into<io::Error>,
    ) -> Self {
        Self { mechanism, operation: operation.into(), cause: cause.into(), fix: None }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

pub(crate) trait Step<T> {
    /// Names the step of isolation that this is the result of.
    fn step(self, operation: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for std::result::Result<T, E> {
    fn step(self, operation: &str) -> Result<T> {
        self.map_err(|cause| Error::new(Mechanism::Isolation, operation, cause))
    }
}
