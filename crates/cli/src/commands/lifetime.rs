//! `pause`, `resume` and `extend`.

use belljar::Result;
use belljar::units::Time;

use super::{Context, Named};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Hold a sandbox's processes still, in memory, until it is resumed or used
    Pause(Named),
    /// Let a paused sandbox's processes go on
    Resume(Named),
    /// Give a running sandbox a new time to live
    Extend {
        /// The sandbox
        name: String,
        /// It stops this long from now
        #[arg(value_name = "TIME")]
        ttl: Time,
    },
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let (Self::Pause(Named { name })
        | Self::Resume(Named { name })
        | Self::Extend { name, .. }) = &self;
        let sandbox = context.belljar.open(name)?;
        match self {
            Self::Pause(_) => sandbox.pause().await?,
            Self::Resume(_) => sandbox.resume().await?,
            Self::Extend { ttl, .. } => sandbox.extend(ttl.0).await?,
        }
        context.format.print(&sandbox.inspect().await?, String::new)
    }
}
