//! Starts a sandbox without its secrets, for work that runs no program.

use belljar_storage::sealed;
use belljar_wire::Result;

use super::Sandbox;
use crate::keeper::KeeperCall;
use crate::keeper::network::Request;

impl Sandbox {
    /// If a start would fail for want of a secret, `work` gets a sandbox that no other caller can
    /// use, and that is stopped afterwards.
    pub async fn even_without_secrets<T>(
        &self,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let state = self.host().store.root();
        let has_secrets =
            self.record().spec.secrets().all(|it| sealed::value_of(state, &it).is_ok());
        if has_secrets || self.is_running()? {
            return work(self).await;
        }
        let reserved = self.reserve().await?;
        let lock = reserved.lock().await?;
        if reserved.is_running()? {
            drop((lock, reserved));
            return work(self).await;
        }
        let call = KeeperCall::Network(Request::WithholdSecrets);
        let withheld = reserved.call_keeper::<()>(&call, lock.as_ref()).await?;
        let ((), mut keeper) = withheld.ok_or_else(|| self.stopped())?;
        let started = reserved.start_under(lock.as_ref()).await;
        drop(lock);
        let done = async { started.map(|()| work(&reserved))?.await }.await;
        let ended = keeper.send(&()).await.and(keeper.receive::<()>().await);
        let lock = reserved.lock().await?;
        let stopped = ended.and(reserved.stop_under(lock.as_ref()).await);
        done.and_then(|value| stopped.map(|()| value))
    }
}
