//! E2B's rules for traffic, as allowed hosts.

use belljar::network::{Secret, host_rule};
use belljar::{Options, Result, SandboxSpec};
use serde::Deserialize;
use serde_json::Value;

use crate::call::Unread;
use crate::record::Egress;
use crate::refusal::{Answer, Refusal};
use crate::tenant::Tenant;

pub const ALL_TRAFFIC: &str = "0.0.0.0/0";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    allow_out: Option<Vec<String>>,
    deny_out: Option<Vec<String>>,
    /// Some SDKs send `true` unasked, so it means no more than what the server gives.
    #[serde(rename = "allow_internet_access")]
    pub allow_internet_access: Option<bool>,
    #[serde(flatten)]
    unread: Unread,
}

impl Rules {
    pub fn read(self) -> Answer<Egress> {
        self.unread.refuse()?;
        let denied = self.deny_out.unwrap_or_default();
        if denied.iter().any(|range| range != ALL_TRAFFIC && range != "::/0") {
            let hint = format!("deny {ALL_TRAFFIC}, and allow hosts");
            return Err(Refusal::unsupported("denying some addresses").with_hint(hint));
        }
        let host = |text: &String| match text.strip_suffix("/32").unwrap_or(text) {
            range if range.contains('/') => {
                Err(Refusal::unsupported("allowing a range of addresses").with_hint("name hosts"))
            }
            one => Ok(host_rule(one)?.to_string()),
        };
        Ok(Egress {
            allowed: self.allow_out.iter().flatten().map(host).collect::<Answer<_>>()?,
            denies_the_rest: !denied.is_empty() || self.allow_internet_access == Some(false),
        })
    }
}

pub fn is_the_hosts(options: &Options) -> bool {
    options.get("network").is_some_and(|network| network == "host")
}

/// The hosts that these options open, those of secrets included.
pub fn hosts(options: &Options) -> Result<Vec<String>> {
    let list = |name| options.get(name).and_then(Value::as_array).into_iter().flatten();
    let allowed = list("allow_host").filter_map(Value::as_str).map(|host| Ok(host.to_owned()));
    let bound = list("secret").filter_map(Value::as_str).map(Secret::parse);
    let bound = bound.map(|secret| Ok(secret?.rule.to_string()));
    let mut hosts = allowed.chain(bound).collect::<Result<Vec<_>>>()?;
    hosts.sort();
    hosts.dedup();
    Ok(hosts)
}

/// Leaves a sandbox with just the hosts that `egress` gives it.
pub async fn apply(tenant: &dyn Tenant, id: &str, egress: &Egress, usual: &[String]) -> Answer<()> {
    let rights = tenant.served(id)?.rights()?;
    if is_the_hosts(&rights) {
        let refusal = Refusal::unsupported("narrowing the host's network in a running sandbox");
        let refusal = refusal.with_hint("give the rules when you create it");
        return if egress.denies_the_rest { Err(refusal) } else { Ok(()) };
    }
    let usual = usual.iter().filter(|_| !egress.denies_the_rest);
    let (wanted, present): (Vec<_>, _) =
        (egress.allowed.iter().chain(usual).cloned().collect(), hosts(&rights)?);
    let added: Vec<_> = wanted.iter().filter(|host| !present.contains(host)).collect();
    let denied: Vec<_> = present.iter().filter(|host| !wanted.contains(host)).cloned().collect();
    if added.is_empty() && denied.is_empty() {
        return Ok(());
    }
    if added.into_iter().fold(SandboxSpec::new(), SandboxSpec::allow_host).takes_effect_at_start() {
        let refusal = Refusal::unsupported("allowing an address in a running sandbox");
        return Err(refusal.with_hint("allow its name, or give it when you create the sandbox"));
    }
    // All that is wanted, since a denial takes every port of its host.
    tenant.change_hosts(id, &wanted, &denied).await
}
