//! Images: root file systems to run sandboxes on.
//!
//! ```no_run
//! use belljar::image::PullOptions;
//! use belljar::{Belljar, SandboxSpec};
//!
//! # async fn example(belljar: Belljar) -> belljar::Result<()> {
//! let image = belljar.images().pull("example.com/team/tools:1", &PullOptions::new()).await?;
//! let sandbox = belljar.create("dev", SandboxSpec::new().image(image.id)).await?;
//! # Ok(())
//! # }
//! ```

pub use belljar_image::PullOptions;
pub use belljar_jobs::image::{BuildSpec, ImageInfo, Images, LoadOptions, full_name};
pub use belljar_storage::images::Config as ImageConfig;
