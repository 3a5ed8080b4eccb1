//! Tools for agents: one registry that MCP and Code Mode serve, and that a caller can add to.

mod audit;
mod builtin;
mod changes;
pub mod code_mode;
mod context;
mod event;
mod files;
mod instructions;
mod options;
mod output;
mod policy;
mod ports;
mod process;
mod registry;
mod schema;
mod shown;
mod tool;

pub use self::context::{ApprovalRequest, CallContext, CallOptions};
pub use self::instructions::instructions;
pub use self::options::ToolOptions;
pub use self::output::{Image, ToolOutput};
pub use self::policy::Policy;
pub use self::registry::Tools;
pub use self::schema::parse as parse_arguments;
pub use self::tool::{Hints, Tool};
