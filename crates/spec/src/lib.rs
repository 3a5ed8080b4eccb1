//! The options of a sandbox, from flags, files and the library. Nothing here touches a sandbox.

pub mod addresses;
mod allow_rule;
pub mod ca_file;
mod caller;
pub mod env_file;
mod host_rule;
mod options;
mod provider;
mod secret;
mod values;

pub use self::allow_rule::{AllowRule, Requests};
pub use self::caller::{Caller, USER_BINS, account};
pub use self::host_rule::{parse_listen, parse_port, parse_rule};
pub use self::options::{
    Access, DECLARED, Declaration, PRIVATE_WORKSPACE, Rule, SandboxSpec, check_granted, parse_toml,
    project,
};
pub use self::provider::Provider;
pub use self::secret::{Secret, SecretValue};
pub use self::values::{Mapping, Network, Options, Pair};
