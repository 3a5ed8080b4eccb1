//! Lets the folders of an overlay be renamed. Each rename in the sandbox waits here and, if it is
//! of such a folder, until a helper has loosened that.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belljar_jail::held::Rename;
use belljar_wire::OsText;
use rustix::fs::{AtFlags, Mode, OFlags};
use tokio::task::spawn_local;

use crate::files::loosen::may_be_bound;
use crate::files::{Access, Scope};
use crate::guest::Guest;
use crate::helper::Job;

/// Among the process records, the path of the folder that is being loosened.
const JOURNAL: &str = "loosening";
/// The workload can kill a helper, and the next one finishes its work.
const ATTEMPTS: usize = 3;

/// Finishes what a guest had begun when it was killed.
pub async fn mend(guest: &Guest) {
    let mut path = Vec::new();
    if journal(guest, OFlags::RDONLY).is_some_and(|mut file| file.read_to_end(&mut path).is_ok()) {
        loosen(guest, OsString::from_vec(path).as_ref()).await;
    }
}

/// For a file call, whose helper's memory is closed to the guest.
pub async fn prepare_call(guest: &Guest, from: &OsText, to: &OsText) {
    let scope = Scope::new(&guest.config);
    let entry =
        |path| scope.entry(path, Access::Write).ok().filter(|_| guest.helpers.has_overlays());
    if let Some((from, to)) = entry(from).zip(entry(to))
        && let Some(folder) = bound(&from, &to)
    {
        loosen(guest, &folder).await;
    }
}

/// Lets a rename go on, once it can succeed.
pub fn prepare(guest: &Rc<Guest>, rename: Rename) {
    let Some((from, to)) = rename.source().zip(rename.destination()) else { return };
    let mut folders = Vec::from_iter(bound(&from, &to));
    folders.extend(rename.is_exchange().then(|| bound(&to, &from)).flatten());
    if folders.is_empty() {
        return;
    }
    let guest = guest.clone();
    spawn_local(async move {
        for folder in folders {
            loosen(&guest, &folder).await;
        }
        drop(rename);
    });
}

/// The real path of a folder that may have to be loosened.
fn bound(from: &Path, to: &Path) -> Option<PathBuf> {
    may_be_bound(from, to).then(|| from.canonicalize().ok())?
}

/// If it fails, the rename does, as it would have anyway.
async fn loosen(guest: &Guest, folder: &Path) {
    let _turn = guest.loosening.lock().await;
    if let Some(mut file) = journal(guest, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC) {
        let _ = file.write_all(folder.as_os_str().as_bytes());
    }
    let (helpers, job) = (&guest.helpers, Job::Loosen(folder.into()));
    for _ in 0..ATTEMPTS {
        if let Ok((mut helper, _)) = helpers.assign(&guest.config, &guest.workload, &job, &[]).await
            && helper.reply().await.is_ok()
        {
            helpers.release(helper);
            if let Some(records) = &guest.records {
                let _ = rustix::fs::unlinkat(records, JOURNAL, AtFlags::empty());
            }
            return;
        }
    }
}

fn journal(guest: &Guest, flags: OFlags) -> Option<File> {
    let (records, mode) = (guest.records.as_ref()?, Mode::RUSR | Mode::WUSR);
    rustix::fs::openat(records, JOURNAL, flags | OFlags::CLOEXEC, mode).ok().map(File::from)
}
