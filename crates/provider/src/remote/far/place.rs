//! Where a sandbox is at the far end, and how its guest is started there.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_jail::Plan;
use belljar_spec::{Caller, PRIVATE_WORKSPACE, Provider};
use belljar_storage::{Folder, Lock, Record, Socket, Store, make_private};
use belljar_wire::{Call, Connection, Error, ErrorCode, Guest, Launch, Request, Result, VERSION};

use super::container;
use crate::remote::bundle;
use crate::remote::mirror::far::Kept;
use crate::remote::protocol::{CONTAINER_HOME, Ground, Hello, Start, Status, Tree};
use crate::{Launcher, Site, explain, guest_config, native, records_launch, unconfined};

const LONGEST_STOP: Duration = Duration::from_secs(20);

pub(super) struct Place {
    pub folder: Folder,
    /// Apart from the sandboxes that the far host's own user makes.
    store: Store,
    /// The far host's whole state folder, which a jail must not show.
    state: PathBuf,
    ground: Ground,
}

impl Place {
    pub fn open(Hello { id, ground, .. }: Hello) -> Result<Self> {
        let (state, store, folder) = match ground {
            Ground::Container { .. } => {
                let (store, folder) = container::folder()?;
                (store.root().to_owned(), store, folder)
            }
            _ => {
                let state = Store::from_environment()?.root().to_owned();
                let store = Store::new(&state.join("guests"))?;
                let folder = store.folder(&id)?;
                (state, store, folder)
            }
        };
        make_private(&folder.data())?;
        Ok(Self { folder, store, state, ground })
    }

    pub fn status(&self) -> Result<Status> {
        let workspace = match self.ground {
            Ground::Jail => PRIVATE_WORKSPACE.into(),
            _ => self.tree(Tree::Workspace).files,
        };
        Ok(Status { is_running: self.folder.is_running()?, workspace })
    }

    pub fn tree(&self, tree: Tree) -> Kept {
        let (name, mode) = match tree {
            Tree::Home => ("home", 0o700),
            Tree::Workspace => ("workspace", 0o755),
        };
        let files = match (&self.ground, tree) {
            (Ground::Container { workspace }, Tree::Workspace) => workspace.clone(),
            (Ground::Container { .. }, Tree::Home) => CONTAINER_HOME.into(),
            _ => self.folder.data().join(name),
        };
        Kept { files, mode, manifest: self.folder.path().join(name).with_extension("json") }
    }

    pub async fn start(&self, start: Start) -> Result<Guest> {
        self.stop().await?;
        let Start { name, mut spec, variables, git, network, is_detached } = start;
        let mut caller = Caller { git, ..Caller::current() };
        let provider =
            if matches!(self.ground, Ground::Jail) { Provider::Native } else { Provider::Local };
        spec.provider = Some(provider);
        if let Ground::Container { workspace } = &self.ground {
            spec.workspace = Some(workspace.clone());
            // They are the image's.
            let all = env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
            caller.variables.extend(all);
        }
        caller.variables.extend(variables);
        let (record, data) = (Record::new(spec, caller, !is_detached), self.folder.data());
        let site = Site { name: &name, record: &record, data: Some(&data), state: &self.state };
        let mut launch = match self.ground {
            Ground::Container { .. } => in_container(site, &data)?,
            Ground::Jail => native::launch(site)?,
            Ground::Bare => unconfined::launch(site)?,
        };
        crate::set_network(&mut launch, network);

        let limits = launch.jail.as_ref().map(|plan| plan.limits).unwrap_or_default();
        let launcher = Launcher::spawn_as(own_words()?, &limits)?.detached(is_detached);
        let running = Lock::exclusive(&self.folder.running_lock()).await?;
        let handed = Some((self.folder.listen(Socket::Guest)?, running));
        let launched = launcher.launch(&launch, handed, None).await;
        launched.map_err(|error| explain(error, provider).context("where the sandbox runs"))
    }

    /// A guest that can only read the records. There is none if the sandbox's own has started.
    pub async fn reader(&self) -> Result<Option<Guest>> {
        let Some(_at_rest) = Lock::try_shared(&self.folder.running_lock())? else {
            return Ok(None);
        };
        let launcher = Launcher::spawn_as(own_words()?, &Default::default())?;
        launcher.launch(&records_launch(&self.folder), None, None).await.map(Some)
    }

    pub async fn stop(&self) -> Result<()> {
        let stopped = async {
            if let Some(stream) = self.folder.connect(Socket::Guest)? {
                let mut guest = Connection::new(stream)?;
                // It may be ending by itself.
                if guest.send(&Request { version: VERSION, call: Call::Shutdown }).await.is_ok() {
                    let _ = guest.receive::<()>().await;
                }
            }
            Lock::shared(&self.folder.running_lock()).await.map(drop)
        };
        let late = |_| Err(Error::new(ErrorCode::Timeout, "the sandbox's guest does not stop"));
        tokio::time::timeout(LONGEST_STOP, stopped).await.unwrap_or_else(late)
    }

    pub async fn remove(&self) -> Result<()> {
        self.stop().await?;
        self.store.discard(self.folder.path()).await
    }
}

fn in_container(site: Site<'_>, data: &Path) -> Result<Launch<Plan>> {
    let (home, records) = (Path::new(CONTAINER_HOME), data.join("processes"));
    make_private(&records)?;
    let search_path = site.record.caller.search_path_with(home);
    let mut guest = guest_config(site, home.to_owned(), &[("PATH", &search_path)]);
    guest.is_in_container = true;
    Ok(Launch { jail: None, records: Some(records), guest })
}

/// The words that run this program, which may have been started through its bundle's loader.
fn own_words() -> Result<Vec<OsString>> {
    let own = env::current_exe().map_err(|cause| Error::os("find this program", cause))?;
    Ok(match own.parent().filter(|_| own.ends_with(bundle::LOADER)) {
        Some(folder) => bundle::words(folder, true),
        None => vec![own.into()],
    })
}
