//! The keeper of a guest that is elsewhere.

use std::sync::Arc;

use belljar_base::{blocking, locked};
use belljar_provider::Lookout;
use belljar_provider::remote::{self, Remote};
use belljar_storage::Folder;
use belljar_wire::{Guest, Hold, Result};
use futures_util::future::BoxFuture;

use super::Keeper;

impl Keeper {
    /// Links to a remote guest. If none runs and it may not start one, there is nothing.
    pub(super) async fn link(
        self: &Arc<Self>,
        folder: &Folder,
        may_start: bool,
    ) -> Result<Option<Guest>> {
        let record = self.record();
        let remote = Remote::open(&self.host.store, folder, &self.host.binary(&record.spec)?)?;
        let network = self.network_settings()?;
        if locked(&self.lookout).is_none() {
            let data = folder.data();
            let lookout = blocking(move || Lookout::start(&record, data)).await?;
            *locked(&self.lookout) = lookout;
        }
        let guest = remote::launch(self.clone(), remote, &self.name, network, may_start).await?;
        if let Some(ended) = guest.as_ref().map(Guest::ended) {
            let (keeper, hold) = (self.clone(), self.hold());
            tokio::spawn(async move {
                ended.await;
                let _ = keeper.with_lookout(Lookout::store_notices).await;
                drop(hold);
            });
        }
        Ok(guest)
    }

    pub(super) async fn with_lookout<T: Default + Send + 'static>(
        &self,
        ask: fn(&mut Lookout) -> T,
    ) -> Result<T> {
        let lookout = self.lookout.clone();
        blocking(move || Ok(locked(&lookout).as_mut().map(ask).unwrap_or_default())).await
    }
}

impl remote::Keeper for Keeper {
    fn hold(&self) -> Hold {
        self.hold()
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.gate.settle())
    }

    fn rejoin(self: Arc<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let _transition = self.transition.lock().await;
            if let Some(folder) = self.folder.as_ref().filter(|_| self.guest().is_none()) {
                self.link(folder, false).await?.map(|guest| self.adopt(guest));
            }
            Ok(())
        })
    }
}
