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
pub mod history;
mod image;
pub mod images;
pub mod json;
pub mod keys;
mod last_snapshot;
mod lock;
pub mod owners;
mod removal;
pub mod sealed;
pub mod snapshot;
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
pub use self::last_snapshot::forget_unused_snapshots;
pub use self::lock::Lock;
pub use self::removal::remove_tree;
pub use self::stack::{Cursor, Stack};
pub use self::store::{Folder, FolderStamp, Record, Socket, Store, tenant_number};
pub use self::totals::Ledger;
pub use self::volume::curtain::Curtain;
pub use self::volume::layers::Layer;
pub use self::volume::{Base, Role, Snapshot, Volume, Volumes};
pub use belljar_wire::tree::{Dir, Intent, Kind, Node};
