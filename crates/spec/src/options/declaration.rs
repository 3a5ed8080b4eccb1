//! What is declared of each option, beside its flag and its type.

use belljar_wire::Capability;

use super::SandboxSpec;
use crate::Provider;

/// What is known of one option of a [`SandboxSpec`].
#[derive(Debug)]
pub struct Declaration {
    /// Its key in JSON.
    pub name: &'static str,
    /// How a server's policy decides on it.
    pub rule: Rule,
    pub(super) support: Support,
    pub(super) place: Place,
    pub(super) is_set: fn(&SandboxSpec) -> bool,
}

/// Which providers carry an option out. Every other refuses it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Support {
    /// Its code is above the providers, or in the guest.
    Everywhere,
    /// Those that have this capability.
    With(Capability),
    /// As `With`, but only for one of its values, which is named and then tested for.
    WithIf(Capability, &'static str, fn(&SandboxSpec) -> bool),
    Only(&'static [Provider]),
}

/// Where an option of a remote sandbox is carried out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// On this host, or by the engine.
    Here,
    /// At the far end, which gets it unchanged.
    Sent,
}

/// What a value gives a sandbox, and so how a server's policy decides on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Nothing of the host.
    Free,
    /// It leaves no trace in the record, so it cannot be judged.
    Never,
    /// A share of the host, which has a highest value.
    Limit,
    /// A folder to work in.
    Workspace,
    /// A host path.
    Path(Access),
    /// Variables, which may be the server's.
    Variables,
    /// Hosts to connect to.
    Hosts,
    /// The use of a secret.
    Secret,
    /// One of the values that the operator lists.
    Choice,
    /// One of the files that the operator lists.
    FileChoice,
    /// A Git server to fetch from and push to.
    GitServer,
    /// One of the server's Git tokens.
    GitToken,
    /// An address of the host to listen on.
    Listen,
}

/// What is done with a host path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// It is mounted, and a start refuses one that has become a link.
    Read,
    /// It is mounted, and can be changed.
    Write,
    /// The host itself opens it, so it must lie where no client can swap a link in.
    ReadByHost,
}

impl Declaration {
    /// As on the command line.
    pub fn flag(&self) -> String {
        format!("--{}", self.name.replace('_', "-"))
    }

    /// Whether it says where sandboxes run, rather than what one of them is like.
    pub fn is_of_provider(&self) -> bool {
        self.name == "provider" || matches!(self.support, Support::Only(_))
    }
}

pub(super) trait IsSet {
    fn is_set(&self) -> bool;
}

impl<T> IsSet for Option<T> {
    fn is_set(&self) -> bool {
        self.is_some()
    }
}

impl<T> IsSet for Vec<T> {
    fn is_set(&self) -> bool {
        !self.is_empty()
    }
}

/// Makes `SandboxSpec` and `DECLARED` from one list, so that neither can lack an option.
macro_rules! options {
    ($($(#[$($attribute:tt)*])* $name:ident: $list:ident<$item:ty> =
        ($support:expr, $rule:expr, $place:expr),)*) => {
        /// The options of a sandbox. One that is left out has its default or, on a sandbox that
        /// exists, keeps its value.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args, JsonSchema)]
        #[serde(default)]
        #[command(next_help_heading = "Sandbox options", about = None, long_about = None)]
        pub struct SandboxSpec {
            $($(#[$($attribute)*])* pub $name: $list<$item>,)*
        }

        /// Every option of a [`SandboxSpec`].
        pub const DECLARED: &[Declaration] = {
            use Capability::*;
            use Provider::{Command, Docker, Kubernetes, Native, Ssh};
            use {Place::*, Rule::*, Support::*};
            &[$(Declaration {
                name: stringify!($name),
                rule: $rule,
                support: $support,
                place: $place,
                is_set: |spec| spec.$name.is_set(),
            },)*]
        };
    };
}
pub(super) use options;
