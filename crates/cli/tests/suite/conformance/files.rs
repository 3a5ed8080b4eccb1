use std::os::unix::fs::{MetadataExt, PermissionsExt};

use belljar::{ErrorCode, FileKind, Files, WriteOptions};
use tokio::io::AsyncWriteExt;

use crate::support::{World, block_on};

const AWKWARD: &str = "my dir/it's é.txt";

for_each_system!(
    files_are_written_read_listed_renamed_and_removed,
    a_write_keeps_the_mode_and_goes_through_a_link,
    an_interrupted_write_leaves_the_old_file,
    a_tree_is_copied_both_ways_with_its_modes_and_links,
    large_copies_arrive_whole,
    a_copy_keeps_holes_as_holes,
    an_append_reaches_a_file_that_is_held_open,
    a_tree_is_copied_within_but_not_into_itself,
    a_pipe_is_refused_rather_than_waited_on,
    a_link_made_inside_cannot_lead_a_copy_out,
);

for_each_user!(a_copy_keeps_to_the_modes_of_folders_that_are_there);

/// The provider that runs no programs.
mod files_only {
    use super::*;

    #[test]
    fn files_are_written_read_listed_renamed_and_removed() {
        super::files_are_written_read_listed_renamed_and_removed(World::on("files"));
    }

    #[test]
    fn an_interrupted_write_leaves_the_old_file() {
        super::an_interrupted_write_leaves_the_old_file(World::on("files"));
    }

    #[test]
    fn a_tree_is_copied_both_ways_with_its_modes_and_links() {
        super::a_tree_is_copied_both_ways_with_its_modes_and_links(World::on("files"));
    }

    #[test]
    fn nothing_outside_the_workspace_is_reached() {
        let world = World::on("files");
        world.write("../secret", "no");
        world.host("echo yes >plain; ln -s plain near; ln -s .. far; ln -s ../new dangling").ok();
        let files = files_of(&world);
        block_on(async {
            assert_eq!(files.read("near").await.unwrap(), b"yes\n");
            for path in ["../secret", "far/secret", &world.outside("secret"), "dangling", "~/x"] {
                assert_eq!(files.read(path).await.unwrap_err().code(), ErrorCode::PermissionDenied);
                let append = files.write_from(path, &b"x"[..], WriteOptions::new().append(true));
                for refused in
                    [append.await, files.copy(path, "copy").await, files.copy("plain", path).await]
                {
                    assert_eq!(refused.unwrap_err().code(), ErrorCode::PermissionDenied);
                }
                assert_eq!(
                    files.write(path, "x").await.unwrap_err().code(),
                    ErrorCode::PermissionDenied
                );
            }
        });
        assert!(world.read("../secret") == "no" && !world.exists("../new"));
    }

    #[test]
    fn read_only_refuses_changes() {
        let world = World::on("files");
        world.write("a", "old");
        world.create(&["--read-only"]);
        world.belljar(&["cp", "dev:a", "../copy"]).ok();
        world.belljar(&["cp", "../copy", "dev:b", "--json"]).error("PERMISSION_DENIED");
    }
}

fn files_of(world: &World) -> Files {
    world.create(&[]);
    world.library().open("dev").unwrap().files().unwrap()
}

fn files_are_written_read_listed_renamed_and_removed(world: World) {
    let files = files_of(&world);
    block_on(async {
        files.write(AWKWARD, b"a\0\xff").await.unwrap();
        assert_eq!(files.read(AWKWARD).await.unwrap(), b"a\0\xff");
        assert_eq!(files.open(AWKWARD, 2).await.unwrap().next().await.unwrap().unwrap(), b"\xff");
        let again = files.write_from(AWKWARD, &b""[..], WriteOptions::new().create_new(true)).await;
        assert_eq!(again.unwrap_err().code(), ErrorCode::AlreadyExists);

        files.mkdir("my dir/a/b").await.unwrap();
        let listed = files.list("my dir").await.unwrap();
        let listed: Vec<_> =
            listed.iter().map(|it| (it.name.to_str().unwrap(), it.metadata.kind)).collect();
        assert_eq!(listed, [("a", FileKind::Directory), ("it's é.txt", FileKind::File)]);

        files.rename(AWKWARD, "moved").await.unwrap();
        assert_eq!(files.stat("moved").await.unwrap().size, 3);
        assert_eq!(files.stat(AWKWARD).await.unwrap_err().code(), ErrorCode::NotFound);
        assert_eq!(files.remove("my dir").await.unwrap_err().code(), ErrorCode::Conflict);
        assert_eq!(files.remove_all(".").await.unwrap_err().code(), ErrorCode::PermissionDenied);
        files.remove_all("my dir").await.unwrap();
        assert_eq!(files.list(".").await.unwrap().len(), 1);
    });
}

fn a_write_keeps_the_mode_and_goes_through_a_link(world: World) {
    let files = files_of(&world);
    world.sh("echo old >script; chmod 755 script; ln -s script link").ok();
    block_on(files.write("link", "echo new")).unwrap();
    assert_eq!(world.sh("./script; readlink link").ok(), "new\nscript");
}

fn an_append_reaches_a_file_that_is_held_open(world: World) {
    let files = files_of(&world);
    let append = |path, text: &'static str| {
        block_on(files.write_from(path, text.as_bytes(), WriteOptions::new().append(true)))
    };
    append("logs/a", "1").unwrap();
    world.sh("ln logs/a same; mkfifo pipe").ok();
    append("logs/a", "2").unwrap();
    assert_eq!(world.sh("cat same").ok(), "12");
    assert!(append("pipe", "x").is_err() && append("logs", "x").is_err());
}

fn a_tree_is_copied_within_but_not_into_itself(world: World) {
    let files = files_of(&world);
    world.sh("mkdir -p a/empty b; seq 300000 >a/n; chmod 750 a/n; ln -s gone a/link").ok();
    world.sh("echo old >b/n; touch b/own; ln -s a alias").ok();
    block_on(async {
        files.copy("a", "b").await.unwrap();
        files.copy("a/n", "new/one").await.unwrap();
        let within = files.copy("a", "alias/again").await.unwrap_err();
        assert_eq!(within.code(), ErrorCode::InvalidArgument);
        assert_eq!(files.copy("missing", "c").await.unwrap_err().code(), ErrorCode::NotFound);
        assert!(files.copy("a", "b/own").await.is_err());

        assert_eq!(files.stat("b/n").await.unwrap().mode, 0o750);
        assert_eq!(files.stat_link("b/link").await.unwrap().target.unwrap(), "gone");
        let real = files.real_path("alias/link").await.unwrap();
        assert_eq!(real, files.real_path(".").await.unwrap().join("a/gone"));
    });
    assert_eq!(world.sh("cmp a/n b/n && cmp a/n new/one && ls b").ok(), "empty\nlink\nn\nown");
}

fn an_interrupted_write_leaves_the_old_file(world: World) {
    let files = files_of(&world);
    block_on(async {
        files.write("file", "old").await.unwrap();
        let (mut source, contents) = tokio::io::duplex(4096);
        tokio::select! {
            _ = files.write_from("file", contents, WriteOptions::new()) => panic!("it cannot finish"),
            sent = source.write_all(&[7; 4 << 20]) => sent.unwrap(),
        }
        assert_eq!(files.read("file").await.unwrap(), b"old");
        assert_eq!(files.list(".").await.unwrap().len(), 1);
    });
}

fn a_tree_is_copied_both_ways_with_its_modes_and_links(world: World) {
    world.create(&[]);
    world.write(format!("../tree/{AWKWARD}"), "text");
    world.host("cd ../tree; mkdir empty; touch run; chmod 750 run; ln -s /etc/passwd link").ok();
    world.belljar(&["cp", "../tree", "dev:"]).ok();
    world.belljar(&["cp", "dev:tree", "../back"]).ok();
    world.belljar(&["cp", "dev:tree/.", "../back"]).ok();

    world.host("diff -r --no-dereference ../tree ../back").ok();
    assert_eq!(world.root.join("back/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    world.belljar(&["cp", "../missing", "dev:x", "--json"]).error("NOT_FOUND");
    world.belljar(&["cp", "a", "b", "--json"]).error("INVALID_ARGUMENT");
}

fn a_copy_keeps_to_the_modes_of_folders_that_are_there(world: World) {
    world.create(&[]);
    world.sh("mkdir -p ~/tree/shut; touch ~/tree/shut/f; chmod 500 ~/tree/shut").ok();
    world.host("mkdir -m 710 tree").ok();
    world.belljar(&["cp", "dev:~/tree", "."]).ok();
    assert_eq!(world.host("stat -c %a tree tree/shut; ls tree/shut").ok(), "710\n500\nf");

    world.host("chmod 700 tree/shut; touch tree/shut/new").ok();
    world.belljar(&["cp", "tree", "dev:~", "--json"]).error("PERMISSION_DENIED");
    world.sh("chmod 0 ~/tree/shut").ok();
    world.belljar(&["cp", "dev:~/tree", ".", "--json"]).error("PERMISSION_DENIED");
    world.sh("chmod 700 ~/tree/shut").ok();
    world.belljar(&["cp", "tree", "dev:~"]).ok();
    assert_eq!(world.sh("ls ~/tree/shut").ok(), "f\nnew");
}

fn large_copies_arrive_whole(world: World) {
    world.create(&[]);
    for size in ["100K", "40M"] {
        world.host(&format!("head -c {size} /dev/urandom >../large")).ok();
        world.belljar(&["cp", "../large", "dev:~/large"]).ok();
        world.belljar(&["cp", "dev:~/large", "../back"]).ok();
        world.host("cmp ../large ../back").ok();
    }
}

fn a_copy_keeps_holes_as_holes(world: World) {
    world.create(&[]);
    world.host("truncate -s 16M ../holes; echo middle >>../holes; truncate -s 32M ../holes").ok();
    world.belljar(&["cp", "../holes", "dev:~/holes"]).ok();
    world.belljar(&["cp", "dev:~/holes", "../back"]).ok();
    world.host("cmp ../holes ../back").ok();
    assert!(world.root.join("back").metadata().unwrap().blocks() * 512 < 8 << 20);
}

fn a_link_made_inside_cannot_lead_a_copy_out(world: World) {
    world.create(&[]);
    let victim = world.mkdir(world.outside("victim"));
    let victim = victim.to_str().unwrap();
    world.sh(&format!("mkdir ~/out; ln -s {victim} ~/out/sub; ln -s {victim} planted")).ok();
    // An uploaded workspace gets its links by way of `apply`.
    if !world.exists("planted") {
        world.belljar(&["apply", "dev"]).ok();
    }
    world.belljar(&["cp", "dev:~/out/.", "../result"]).ok();
    world.sh("rm ~/out/sub; mkdir ~/out/sub; echo x >~/out/sub/file").ok();
    world.belljar(&["cp", "dev:~/out/.", "../result"]);
    world.belljar(&["cp", "dev:~/out/sub/file", "planted", "--json"]).error("PERMISSION_DENIED");
    assert_eq!(world.host(&format!("ls {victim}")).ok(), "");

    world.belljar(&["cp", "dev:~/out/sub/file", victim]).ok();
    assert_eq!(world.read("../victim/file"), "x\n");
}

fn a_pipe_is_refused_rather_than_waited_on(world: World) {
    let files = files_of(&world);
    world.sh("mkfifo pipe").ok();
    assert_eq!(block_on(files.read("pipe")).unwrap_err().code(), ErrorCode::InvalidArgument);
    assert_eq!(block_on(files.write("pipe", "x")).unwrap_err().code(), ErrorCode::InvalidArgument);
}
