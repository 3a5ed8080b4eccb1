//! A named sandbox's record: what ran, what it reached, and what it was denied.
//!
//! ```no_run
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! use belljar::events::{EventOptions, What};
//!
//! let mut events = sandbox.events(EventOptions::new().follow(true)).await?;
//! while let Some(event) = events.next().await? {
//!     if let What::Denied { host, reason, .. } = event.what {
//!         println!("{host}: {reason}");
//!     }
//! }
//! # Ok(())
//! # }
//! ```

pub use belljar_sandbox::{EventOptions, Events};
pub use belljar_storage::events::{Cursor, DenialReason, Event, StartCause, What};
pub use belljar_wire::activity::{Began, CommandLimits, Ended, StopCause};
