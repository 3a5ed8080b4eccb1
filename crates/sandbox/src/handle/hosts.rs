//! What a caller asks of the keeper about hosts and secrets.

use belljar_network::{Supplied, WaitingHost};
use belljar_spec::{AllowRule, SandboxSpec, Secret, check_granted};
use belljar_storage::events::What;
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
    /// Allows hosts at once, and lets the connections that wait for them go on.
    pub async fn allow_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        let allow_host = hosts.iter().map(|host| host.as_ref().to_owned()).collect();
        self.update(SandboxSpec { allow_host, ..SandboxSpec::new() }).await
    }

    /// Takes hosts off the list of allowed ones, with the secrets that are bound to them, and ends
    /// their connections, waiting ones too. A host without a port is denied on every port.
    pub async fn deny_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let denied = AllowRule::parse_all(hosts)?;
        let is_asking = record.spec.asks() && self.is_running()?;
        let is_only_an_answer = |rule: &AllowRule| {
            let tried = record.spec.clone().deny(std::slice::from_ref(rule));
            is_asking
                && rule.requests.is_none()
                && tried.is_err_and(|error| error.code() == ErrorCode::NotFound)
        };
        let allowed: Vec<_> = denied.iter().filter(|it| !is_only_an_answer(it)).cloned().collect();
        record.spec.deny(&allowed)?;
        self.save(record)?;
        self.note(What::HostsDenied { hosts: denied.iter().map(AllowRule::to_string).collect() });
        if is_asking {
            let whole = denied.into_iter().filter(|it| it.requests.is_none()).map(|it| it.host);
            let call = KeeperCall::Network(Request::Refuse(whole.collect()));
            self.call_keeper::<()>(&call, None).await?;
        }
        self.call_keeper::<()>(&KeeperCall::Reload, None).await.map(drop)
    }

    /// The hosts that connections are waiting for, oldest first.
    pub async fn waiting_hosts(&self) -> Result<Vec<WaitingHost>> {
        let answered = self.call_keeper(&KeeperCall::Network(Request::Waiting), None).await?;
        Ok(answered.map(|(waiting, _)| waiting).unwrap_or_default())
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
