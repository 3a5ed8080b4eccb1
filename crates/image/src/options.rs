use std::path::PathBuf;

use belljar_base::units::Size;

/// How much an image may take unpacked, unless the user says otherwise.
pub const LARGEST_IMAGE: u64 = 32 << 30;

/// How an image is pulled.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PullOptions {
    /// One more certificate authority to trust
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: Vec<PathBuf>,

    /// The most that the image may take unpacked [default: 32G]
    #[arg(long, value_name = "SIZE")]
    max_size: Option<Size>,
}

impl PullOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts the certificate authorities in `file` too.
    pub fn ca_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.ca_file.push(file.into());
        self
    }

    /// How many bytes the image may take unpacked.
    pub fn max_size(self, bytes: u64) -> Self {
        Self { max_size: Some(Size(bytes)), ..self }
    }

    pub(crate) fn limit(&self) -> u64 {
        self.max_size.map_or(LARGEST_IMAGE, |size| size.0)
    }
}
