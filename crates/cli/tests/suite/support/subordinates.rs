//! Worlds whose user has subordinate ids, or has none, whatever this machine's tables say.

use std::process::Command;

use rustix::thread::UnshareFlags;

use super::{Run, User, World};

pub fn with_one_user(test: impl Fn(World) + Sync) {
    with_table("", &test);
}

/// As root, and then as an ordinary user.
pub fn with_many_users(test: impl Fn(World) + Sync) {
    World::of(User::Root).map(&test);
    with_subordinate_ids(test);
}

pub fn with_subordinate_ids(test: impl Fn(World) + Sync) {
    // Far above those that any account is given.
    with_table("65534:2000000000:65536\n", &test);
}

fn with_table(text: &str, test: &(impl Fn(World) + Sync)) {
    if !rustix::process::geteuid().is_root() {
        return super::skip("it needs root, to lend ids");
    }
    let enter = || {
        let world = World::of(User::Ordinary).unwrap();
        let table = world.write(world.outside("subid"), text);
        #[allow(deprecated, reason = "it is unsafe only with another flag")]
        rustix::thread::unshare(UnshareFlags::NEWNS).unwrap();
        let script =
            "mount --make-rslave /; for id in u g; do mount --bind $0 /etc/sub${id}id; done";
        Run::of(Command::new("sh").args(["-ec", script]).arg(table)).ok();
        test(world);
    };
    std::thread::scope(|scope| drop(scope.spawn(enter)));
}
