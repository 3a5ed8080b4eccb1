//! Applying and discarding hunks.

use belljar::changes::{ApplyOptions, Style};

use super::TREE;
use crate::support::{Run, World, block_on};

for_each_user!(hunks_are_applied_and_discarded_one_by_one);
on_engines!([command, docker, ssh, kubernetes], (hunks_are_applied_and_discarded_one_by_one,));

impl World {
    #[track_caller]
    fn pick(&self, verb: &str, answers: &str) {
        Run::with_input(&mut self.command(&[verb, "dev", "--patch"]), answers.as_bytes()).ok();
    }
}

fn hunks_are_applied_and_discarded_one_by_one(world: World) {
    world.host("mkdir -m 750 src; seq 40 >src/a").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "sed -i 's/^2$/one/; s/^20$/two/; s/^39$/three/' src/a; chmod +x src/a");
    let words = "grep '[a-z]' src/a | xargs; stat -c %a src src/a | xargs";
    world.pick("apply", "");
    assert_eq!(world.host(words).ok(), "\n750 644");

    world.pick("apply", "n\nwhat\ny\nd\n");
    assert_eq!(world.host(words).ok(), "two\n750 644");
    assert_eq!(world.sh_in("dev", words), "one two three\n750 755");

    world.pick("discard", "y\nq\n");
    assert_eq!(world.sh_in("dev", words), "two three\n750 755");
    world.pick("apply", "a\n");
    assert_eq!(world.host(words).ok(), "two three\n750 755");
    assert_eq!(world.changes(&[]), [""; 0]);
}

#[test]
fn a_rename_is_one_hunk_and_a_folders_hunk_is_not_its_files() {
    let world = World::new();
    world.host("mkdir gone open; seq 9 >gone/a; echo old >open/b").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "mv gone moved; chmod 700 open; echo new >open/b");
    let (status, shown) = world.at_terminal("y\ny\nn\n", &["apply", "dev", "-p"]);
    assert!(status == 0 && shown.contains("renamed  gone/a -> moved/a"), "{shown}");
    assert_eq!(world.host("echo *; stat -c %a open; cat open/b").ok(), "moved open\n700\nold");
    assert_eq!(world.changes(&[]), ["modified open/b"]);
}

#[test]
fn any_order_of_hunks_ends_with_the_sandboxs_files() {
    let world = World::new();
    world.host(r"seq 60 >a; printf '%s\r\n' $(seq 30) >b; printf end >>b; printf '\0' >c").ok();
    world.create(&["--overlay"]);
    let edit = r"sed -i '1d; 15,18d; 30s/$/\nx\ny/; 60d' a; sed -i '1s/^/top\n/; 15d' b; echo ed >>b
        printf '\0\377' >c; mkdir -p new/empty; ln -s a new/link";
    let tree = world.sh_in("dev", &format!("{edit}; {TREE}"));
    let changes = world.library().open("dev").unwrap().changes().unwrap();
    let mut rounds = 0;
    while let hunks @ [_, ..] = &*block_on(changes.diff()).unwrap().hunks(Style::Readable).unwrap()
    {
        rounds += 1;
        let chosen = [hunks[rounds * 7 % hunks.len()].id.clone()];
        block_on(changes.apply(ApplyOptions::new().hunks(chosen))).unwrap();
    }
    assert_eq!((rounds, world.host(TREE).ok()), (10, tree));
}
