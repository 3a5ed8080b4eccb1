//! Hearing of changes to files.

use belljar::FileChange::{self, Attributes, Created, Removed, Renamed, Written};
use belljar::{ErrorCode, Watcher};

use crate::support::{World, block_on};

for_each_system!(a_watcher_hears_of_each_change_under_the_files_own_name);

/// The changes before `end` is made, each once.
async fn until_end(watcher: &mut Watcher) -> Vec<(String, FileChange)> {
    let mut heard = Vec::new();
    loop {
        let (path, change) = watcher.next().await.unwrap();
        let told = (path.to_str().unwrap().to_owned(), change);
        if told.0 == "end" && change == Created {
            return heard;
        }
        heard.extend((told.0 != "end" && !heard.contains(&told)).then_some(told));
    }
}

fn a_watcher_hears_of_each_change_under_the_files_own_name(world: World) {
    world.create(&["--no-workspace"]);
    world.sh("mkdir -p top/old; echo 1 >top/kept").ok();
    block_on(async {
        let files = world.library().open("dev").unwrap().files().unwrap();
        let mut deep = files.watch("top", true).await.unwrap();
        let mut shallow = files.watch("top", false).await.unwrap();
        let mut after = async |script: &str, expected: &[(&str, FileChange)]| {
            world.sh(&format!("cd top; {script}; mkdir end; rmdir end")).ok();
            let expected = expected.iter().map(|(path, change)| (path.to_string(), *change));
            let mut expected: Vec<_> = expected.collect();
            assert_eq!(until_end(&mut deep).await, expected, "{script}");
            expected.retain(|(path, _)| !path.contains('/'));
            assert_eq!(until_end(&mut shallow).await, expected, "{script}");
        };
        files.write("top/kept", "2").await.unwrap();
        after("true", &[("kept", Created), ("kept", Written)]).await;
        files.write("top/old/new", "3").await.unwrap();
        after("true", &[("old/new", Created), ("old/new", Written)]).await;
        after("chmod 600 kept; rm kept", &[("kept", Attributes), ("kept", Removed)]).await;
        let moved = [("old", Renamed), ("b", Created), ("b/new", Created), ("b/new", Written)];
        after("mv old b", &moved).await;
        after("echo 4 >>b/new", &[("b/new", Written)]).await;
        after("mv b ..; echo 5 >>../b/new", &[("b", Renamed)]).await;

        world.sh("mv top elsewhere").ok();
        let ended = loop {
            if let Err(error) = deep.next().await {
                break error;
            }
        };
        assert_eq!(ended.code(), ErrorCode::NotFound);
        assert_eq!(files.watch("top", false).await.unwrap_err().code(), ErrorCode::NotFound);
        let of_file = files.watch("b/new", false).await.unwrap_err();
        assert_eq!(of_file.code(), ErrorCode::InvalidArgument);
    });
}
