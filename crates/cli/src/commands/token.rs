//! `token`

use std::time::{Duration, UNIX_EPOCH};

use belljar::Result;
use belljar::units::Time;
use belljar_http::{Scope, Tokens};
use serde_json::json;

use super::Context;
use crate::report::{note, table};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a new token for a tenant; only its hash is stored
    Create {
        /// Whose it is; a tenant needs no setting up
        tenant: String,

        /// Let it look, but not run or change anything
        #[arg(long)]
        read_only: bool,

        /// Let it use only this sandbox
        #[arg(long, value_name = "NAME")]
        sandbox: Vec<String>,

        /// How long it works [default: until it is revoked]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Time>,
    },
    /// List the tokens
    #[command(alias = "list")]
    Ls,
    /// End a token at once, with its streams
    Revoke {
        /// Its id, or the token itself
        id: String,
    },
}

impl Action {
    pub fn run(self, context: &Context) -> Result<u8> {
        let tokens = Tokens::of(context.belljar.state_folder());
        match self {
            Self::Create { tenant, read_only, sandbox, expires_in } => {
                let scope = Scope { read_only, sandboxes: sandbox };
                let made = tokens.create(&tenant, scope, expires_in.map(|time| time.0))?;
                context.format.print(&made, || {
                    note(format_args!("it is shown only once; its id is {}", made.grant.id));
                    made.token.clone()
                })
            }
            Self::Ls => {
                let all = tokens.list()?;
                let rows = all.iter().map(|grant| {
                    let access = if grant.scope.read_only { "read-only" } else { "full" };
                    let sandboxes =
                        Some(grant.scope.sandboxes.join(",")).filter(|it| !it.is_empty());
                    let end = match grant.expires_at_ms {
                        _ if grant.has_expired() => "expired".to_owned(),
                        Some(end @ ..LAST_PRINTABLE_MS) => humantime::format_rfc3339_seconds(
                            UNIX_EPOCH + Duration::from_millis(end),
                        )
                        .to_string(),
                        _ => "never".to_owned(),
                    };
                    [
                        grant.id.clone(),
                        grant.tenant.clone(),
                        access.into(),
                        sandboxes.unwrap_or("all".into()),
                        end,
                    ]
                });
                context
                    .format
                    .print(&all, || table(["ID", "TENANT", "ACCESS", "SANDBOXES", "EXPIRES"], rows))
            }
            Self::Revoke { id } => {
                tokens.revoke(&id)?;
                context.format.print(&json!({ "revoked": true }), String::new)
            }
        }
    }
}

/// The end of the year 9999.
const LAST_PRINTABLE_MS: u64 = 253_402_300_800_000;
