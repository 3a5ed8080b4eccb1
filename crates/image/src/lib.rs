//! Brings OCI images from registries and archives into the state folder. It knows of no sandbox.

mod archive;
mod blob;
mod documents;
mod import;
mod load;
mod options;
mod pull;
mod registry;
mod unpack;

pub use self::blob::Blob;
pub use self::documents::ARCHITECTURE;
pub use self::import::Importer;
pub use self::load::load;
pub use self::options::{LARGEST_IMAGE, PullOptions};
pub use self::pull::{obtain, pull};
pub use self::unpack::{UNPACK_ARGUMENT, is_archive, serve_unpack};
