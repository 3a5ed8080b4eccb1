use std::fmt;
use std::sync::Arc;

/// What a session or a build is doing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A step that may take a while has begun. The text is for people.
    Step(&'a str),
    /// The set-up or teardown command, or a `RUN`, printed this.
    Output(&'a [u8]),
}

type Listener = dyn Fn(Progress<'_>) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Observer(Option<Arc<Listener>>);

impl Observer {
    pub fn new(listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub fn step(&self, text: impl fmt::Display) {
        self.0.iter().for_each(|listener| listener(Progress::Step(&text.to_string())));
    }

    pub fn output(&self, bytes: &[u8]) {
        self.0.iter().for_each(|listener| listener(Progress::Output(bytes)));
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Observer").finish_non_exhaustive()
    }
}
