//! What a caller asks of the keeper about hosts and secrets.

use std::time::Duration;

use belljar_network::Supplied;
use belljar_spec::{SandboxSpec, Secret, check_granted, parse_rule};
use belljar_storage::{Lock, Record, sealed};
use belljar_wire::{Call, Connection, ErrorCode, Result, Usage};

use crate::keeper::KeeperCall;
use crate::keeper::network::Request;
use crate::{Purpose, Sandbox};

/// Allows hosts until it is revoked or dropped, or its program ends in any way.
pub struct Grant(Option<Connection>);

impl Grant {
    /// Once this returns, the hosts are denied again and their connections are being ended.
    pub async fn revoke(self) -> Result<()> {
        let Some(mut keeper) = self.0 else { return Ok(()) };
        match keeper.send(&()).await.and(keeper.receive().await) {
            // The grant has gone with its keeper.
            Err(error) if error.code() == ErrorCode::SandboxStopped => Ok(()),
            revoked => revoked,
        }
    }
}

impl Sandbox {
    /// Takes hosts off the list of allowed ones, with the secrets that are bound to them, and ends
    /// their connections. A host without a port is denied on every port.
    pub async fn deny_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let hosts = hosts.iter().flat_map(|text| text.as_ref().split(','));
        let denied = hosts.map(parse_rule).collect::<Result<Vec<_>>>()?;
        record.spec.deny(&denied)?;
        self.save(record)?;
        self.call_keeper::<()>(&KeeperCall::Reload, None).await.map(drop)
    }

    /// Allows more hosts, for every program in the sandbox, while the result is held. It starts a
    /// stopped sandbox, so the caller must not hold the sandbox's lock unless this handle is
    /// `without_starting`. A sandbox that has the host's network needs nothing, and gets nothing.
    pub async fn grant_hosts(&self, hosts: &[String]) -> Result<Grant> {
        let rules = check_granted(hosts)?;
        if rules.is_empty() || !self.record().spec.has_own_network() {
            return Ok(Grant(None));
        }
        // Any call that is work starts it.
        self.ask::<Usage>(&Call::Usage, Purpose::Work).await?;
        let granted = self.call_keeper(&KeeperCall::Network(Request::Grant(rules)), None).await?;
        granted.map(|((), keeper)| Grant(Some(keeper))).ok_or_else(|| self.stopped())
    }

    /// Why connections have failed within this period, oldest first.
    pub async fn network_failures(&self, period: Duration) -> Vec<String> {
        let call = KeeperCall::Network(Request::Failures);
        let Ok(Some((failures, _))) =
            self.call_keeper::<Vec<(String, Duration)>>(&call, None).await
        else {
            return Vec::new();
        };
        failures.into_iter().filter(|(_, age)| *age <= period).map(|(text, _)| text).collect()
    }

    /// Hands the keeper the secrets for a start. The result keeps a new keeper alive until then.
    pub async fn supply_secrets(&self, lock: Option<&Lock>) -> Result<Option<Connection>> {
        let read = |secret: Secret| Supplied {
            secret: secret.to_string(),
            value: sealed::value_of(self.host().store.root(), &secret),
        };
        self.supply(self.record().spec.secrets().map(read).collect(), lock).await
    }

    /// Hands a keeper that runs the secrets that an update names, all of which must be readable.
    pub async fn supply_new_secrets(&self, changes: &SandboxSpec) -> Result<()> {
        let read = |secret: Secret| {
            Ok(Supplied {
                value: Ok(sealed::value_of(self.host().store.root(), &secret)?),
                secret: secret.to_string(),
            })
        };
        self.supply(changes.secrets().map(read).collect::<Result<_>>()?, None).await.map(drop)
    }

    async fn supply(
        &self,
        values: Vec<Supplied>,
        lock: Option<&Lock>,
    ) -> Result<Option<Connection>> {
        if values.is_empty() {
            return Ok(None);
        }
        let answered =
            self.call_keeper(&KeeperCall::Network(Request::Supply(values)), lock).await?;
        Ok(answered.map(|((), connection)| connection))
    }
}
