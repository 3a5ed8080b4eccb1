//! The state folder: records, locks, volumes and layers. Nothing here starts a workload.

mod archive;
pub mod attributes;
mod baseline;
pub mod checkpoints;
mod collection;
mod copy;

mod digest;
pub mod events;
mod folders;
mod held;
mod image;
pub mod images;
pub mod json;
pub mod keys;
mod lock;
pub mod owners;
mod removal;
pub mod sealed;
mod stack;
mod store;
mod totals;
mod volume;

pub use self::archive::unpack;
pub use self::baseline::Baseline;
pub use self::checkpoints::{Saved, Shelf, Taken};
pub use self::collection::{collect, pin_layers, publish, release, used_layers};
pub use self::copy::{copy_contents, copy_entry, finish_folder};
pub use self::folders::{landlord, list, make_private};
pub use self::held::{HeldFolder, SECRETS_FOLDER, forget_unused_secrets};
pub use self::lock::Lock;
pub use self::removal::remove_tree;
pub use self::stack::{Cursor, Stack};
pub use self::store::{Folder, Record, Socket, Store};
pub use self::totals::Ledger;
pub use self::volume::layers::Layer;
pub use self::volume::{Base, Role, Volume, Volumes};
pub use belljar_wire::tree::{Dir, Intent, Kind, Node};
