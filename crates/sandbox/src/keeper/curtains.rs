//! Hides from a running overlay what the user adds to the host folders that it shares a path with.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Duration;

use belljar_base::blocking;
use belljar_storage::Curtain;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::unix::AsyncFd;

/// How often it looks where the kernel has no watch to give.
const UNWATCHED_PAUSE: Duration = Duration::from_millis(250);

pub(super) fn keep_drawn(curtains: Vec<Curtain>, until: impl Future<Output = ()> + Send + 'static) {
    if !curtains.is_empty() {
        tokio::spawn(async move {
            tokio::select! {
                () = draw_on_each_change(curtains) => {}
                () = until => {}
            }
        });
    }
}

async fn draw_on_each_change(curtains: Vec<Curtain>) {
    let watch = watch(&curtains).ok();
    loop {
        let all = curtains.clone();
        // On a full disk the next change tries again.
        let _ = blocking(move || all.iter().try_for_each(Curtain::draw)).await;
        let Some(watch) = &watch else {
            tokio::time::sleep(UNWATCHED_PAUSE).await;
            continue;
        };
        let Ok(mut ready) = watch.readable().await else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(watch, &mut buffer);
        while events.next().is_ok() {}
        ready.clear_ready();
    }
}

fn watch(curtains: &[Curtain]) -> std::io::Result<AsyncFd<OwnedFd>> {
    let watch = inotify::init(CreateFlags::CLOEXEC)?;
    for folder in curtains.iter().flat_map(Curtain::host_folders) {
        inotify::add_watch(&watch, folder, WatchFlags::CREATE | WatchFlags::MOVED_TO)?;
    }
    belljar_jail::watch(watch, tokio::io::Interest::READABLE)
}
