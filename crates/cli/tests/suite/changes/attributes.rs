//! An apply obeys the attributes that run no program.

use crate::support::World;

fn project(attributes: &str) -> World {
    let world = World::new();
    world.write(".gitattributes", attributes);
    world.host("seq 9 | tee union whole | sed 's/$/\\r/' >dos.txt").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    world
}

#[test]
fn an_edit_follows_a_rename_and_keeps_its_line_ends() {
    let rename = "git mv dos.txt new.txt; git commit -qm rename";
    let edit = "sed -i 1s/1/one/ dos.txt; git commit -qam edit";
    for (agent, host) in [(rename, edit), (edit, rename)] {
        let world = project("*.txt text eol=crlf\n");
        world.sh_in("dev", agent);
        world.host(host).ok();
        let applied = world.belljar(&["apply", "dev", "--all"]).ok();
        assert!(applied.contains("new.txt"), "{applied}");
        assert!(world.read("new.txt").starts_with("one\r\n2\r\n"));
        assert_eq!(world.host("git status -s; ls *.txt").ok(), "new.txt");
    }
}

#[test]
fn a_fetched_file_with_other_line_ends_than_its_blob_is_not_missed() {
    let world = project("*.txt text eol=crlf\n");
    world.sh_in("dev", "sed -i 1s/1/one/ dos.txt; git commit -qam edit");
    world.belljar(&["fetch", "dev"]).ok();
    world.belljar(&["rm", "dev"]).ok();
}

#[test]
fn a_file_is_merged_as_its_attribute_says() {
    for (commit, apply) in
        [("true", &["apply", "dev"][..]), ("git commit -qam it", &["apply", "dev", "--all"])]
    {
        let world = project("union merge=union\nwhole -merge\n");
        world.sh_in("dev", &format!("echo agent >>union; sed -i 1cagent whole; {commit}"));
        world.host(&format!("echo mine >>union; sed -i 9cmine whole; {commit}")).ok();
        let refusal = world.refused(apply, "CONFLICT");
        assert!(refusal.contains(": whole\"") && !refusal.contains("with --markers"), "{refusal}");

        world.host(&format!("seq 9 >whole; {commit}")).ok();
        world.belljar(apply).ok();
        assert_eq!(world.host("tail -n2 union; head -n1 whole").ok(), "mine\nagent\nagent");
    }
}
