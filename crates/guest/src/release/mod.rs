//! Releases of apps and workers. All of it runs in a helper, one deploy at a time.

mod checkout;
mod disk;
mod install;
mod recycle;
mod store;

use std::net::{Ipv4Addr, TcpListener};

use belljar_wire::blocking::Connection;
use belljar_wire::release::{ReleaseCall, STORE};
use belljar_wire::{Error, OsText, Result};

use self::store::Store;
use crate::files::{Access, Scope};

pub fn answer(call: ReleaseCall, scope: &Scope<'_>, caller: &mut Connection) -> Result<()> {
    let store = Store::new(scope.resolve(&STORE.into(), Access::Write)?);
    match call {
        ReleaseCall::Upload { release, is_repair } => store.receive(&release, is_repair, caller),
        ReleaseCall::CheckOut { release, folder, install, donor, is_lasting } => {
            let (folder, mut flush) = (store.path(&folder), store.flush());
            checkout::make(&store, &release, &folder, donor, &mut flush)?;
            if let Some(install) = install {
                install::share(&store, &install, &folder, &mut flush)?;
            }
            if is_lasting {
                flush.finish()?;
            }
            caller.send(&OsText::from(&folder))
        }
        ReleaseCall::IsInstalled { install } => caller.send(&install::exists(&store, &install)),
        ReleaseCall::RecordInstall { install, release, in_use } => {
            install::record(&store, &install, &release)?;
            caller.send(&install::prune(&store, &in_use)?)
        }
        ReleaseCall::Remove { paths } => {
            paths.iter().try_for_each(|path| disk::remove(&store.path(path)))?;
            caller.send(&())
        }
        ReleaseCall::Flush { path } => caller.send(&store.flush_file(&store.path(&path))?),
        ReleaseCall::FreePort => caller.send(&free_port()?),
        ReleaseCall::WritableCgroups => caller.send(&writable_cgroups()?),
    }
}

fn free_port() -> Result<u16> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr());
    Ok(address.map_err(|cause| Error::os("find a free port", cause))?.port())
}

fn writable_cgroups() -> Result<Option<String>> {
    const MOUNTS: &str = "/proc/self/mounts";
    let mounts = std::fs::read(MOUNTS).map_err(|cause| Error::io("read", MOUNTS, cause))?;
    Ok(String::from_utf8_lossy(&mounts).lines().find_map(|line| {
        let [_, point, kind, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let members = format!("{point}/cgroup.procs");
        let is_writable = || rustix::fs::access(members, rustix::fs::Access::WRITE_OK).is_ok();
        (kind.starts_with("cgroup") && is_writable()).then(|| point.to_owned())
    }))
}
