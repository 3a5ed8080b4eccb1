//! What a diff says beyond the contents: renames, and files that start programs.

use serde_json::{Value, json};

use super::GIT_TREE;
use crate::support::World;

impl World {
    /// Each path of the diff that has `field`, with its value.
    fn marked(&self, field: &str, options: &[&str]) -> Value {
        let rows = self.belljar(&[&["diff", "dev", "--json"], options].concat()).json();
        let rows = rows.as_array().unwrap().iter();
        rows.filter_map(|row| Some((row["path"].as_str()?, row.get(field)?.clone()))).collect()
    }
}

#[test]
fn a_moved_file_is_shown_as_a_rename_that_git_applies() {
    let world = World::new();
    let make = r"mkdir src; seq 100 >src/edited; seq 200 300 >src/rewritten; printf '\0b' >'src/a b'
        echo twin >src/one; echo twin >src/two; ln -s one src/link; touch src/empty; cp -a . ../copy";
    world.host(make).ok();
    world.create(&["--overlay"]);
    let change =
        "mv src lib; cd lib; echo more >>edited; chmod +x one; seq 290 390 >rewritten; cd ..";
    let tree = world.sh_in("dev", &format!("{change}; {GIT_TREE}"));
    let pairs = json!({
        "lib/a b": "src/a b", "lib/edited": "src/edited", "lib/link": "src/link",
        "lib/one": "src/one", "lib/two": "src/two",
    });
    assert_eq!(world.marked("renamed_from", &[]), pairs);
    assert_eq!(world.marked("renamed_to", &[])["src/edited"], "lib/edited");
    assert_eq!(world.marked("renamed_from", &["lib"]), json!({}));

    let listed = world.belljar(&["diff", "dev", "--stat"]).ok();
    assert!(listed.contains("+1 -0  renamed  src/edited -> lib/edited"), "{listed}");
    let patch = world.belljar(&["diff", "dev"]);
    assert!(patch.stdout.contains("rename to lib/edited") && !patch.stdout.contains("\n+50\n"));
    world.write("../patch", patch.bytes.0);
    assert_eq!(world.host(&format!("cd ../copy; git apply ../patch; {GIT_TREE}")).ok(), tree);
}

#[test]
fn files_that_start_programs_are_marked_and_their_neighbours_are_not() {
    let world = World::new();
    world.write(".gitignore", "node_modules\n");
    world.write("old/Makefile", "all:\n");
    world.create(&["--overlay"]);
    let make = "mkdir -p web/node_modules/a .github/workflows; rm old/Makefile
        touch .envrc run.sh notes.sh web/package.json web/data.json web/vite.config.ts
        touch .github/workflows/ci.yml .github/notes.md web/node_modules/a/package.json; chmod +x run.sh";
    world.sh_in("dev", make);
    let marked = json!({
        ".envrc": true, ".github/workflows/ci.yml": true, "run.sh": true, "web/package.json": true,
        "web/vite.config.ts": true,
    });
    assert_eq!(world.marked("starts_programs", &[]), marked);
    let mark = "# added    web/package.json (can start programs on the host)\n";
    assert!(world.belljar(&["diff", "dev"]).stdout.contains(mark));
    let (_, shown) = world.at_terminal("", &["diff", "dev", "--no-pager", "web/package.json"]);
    assert!(shown.find("can start programs").unwrap() < shown.find("diff --git").unwrap());
    world.apply(&[]);
    assert!(world.exists("web/package.json") && !world.exists(".envrc"));
}
