//! What a sandbox's guard has to tell the user.

use belljar_provider::take_stored_notices;
use belljar_spec::Provider;
use belljar_wire::Result;

use super::Sandbox;
use crate::keeper::KeeperCall;

impl Sandbox {
    /// What the host may run that is new or changed, and what is beside the workspace and will be
    /// lost. Each is given once.
    pub async fn notices(&self) -> Vec<String> {
        if !self.is_guarded() {
            return Vec::new();
        }
        let asked = self.call_keeper::<Vec<String>>(&KeeperCall::Notices, None).await;
        let mut notices = match asked {
            Ok(answer) => answer.map(|(notices, _)| notices).unwrap_or_default(),
            Err(error) => vec![format!("cannot tell what was left for the host to run: {error}")],
        };
        notices.extend(self.folder().into_iter().flat_map(|it| take_stored_notices(&it.data())));
        notices
    }

    /// Awaits its removal, and takes its notices when no program is left that could add to them.
    pub async fn with_last_notices<T>(
        &self,
        remove: impl Future<Output = Result<T>>,
        tell: impl FnOnce(Vec<String>),
    ) -> Result<T> {
        if self.folder().is_none() || !self.is_guarded() {
            let removed = remove.await;
            tell(self.notices().await);
            return removed;
        }
        let stopped = self.stop().await;
        tell(self.notices().await);
        stopped.and(remove.await)
    }

    fn is_guarded(&self) -> bool {
        self.provider() == Provider::Native || self.record().spec.workspace_in_container().is_some()
    }
}
