use super::origin::{Answer, Origin, Sessions, served, text};
use super::server::Server;
use crate::support::World;

/// Commits a submodule without fetching it.
fn link(origin: &Origin, path: &str, url: &str, commit: &str) -> String {
    let script = format!(
        "git config -f .gitmodules submodule.{path}.path {path}
         git config -f .gitmodules submodule.{path}.url '{url}'
         mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}"
    );
    origin.change("trunk", &script)
}

#[test]
fn submodules_on_the_same_host_come_too_and_follow_a_sync() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    let [library, core] =
        ["library", "core"].map(|it| Origin::empty(&world, it).served_by(&server));
    library.change("trunk", "echo library >file");
    let pinned = link(&library, "core", &core.url, &core.change("trunk", "echo core >file"));
    let newer = library.change("trunk", "echo newer >file");
    link(&origin, "deps/library", "../library.git", &pinned);

    let facts = "cat deps/library/file deps/library/core/file; git status --porcelain";
    for (name, options) in [("cold", &[][..]), ("dev", &["--setup", "test -e deps/library/file"])] {
        origin.start_as(name, options).ok();
        assert_eq!(world.inside(name, facts).ok(), "library\ncore");
    }
    assert_eq!(world.sh("git submodule status --recursive | grep -c '^ '").ok(), "2");
    link(&origin, "deps/library", "../library.git", &newer);
    world.session("sync", &[]).ok();
    assert_eq!(world.sh(facts).ok(), "newer\ncore");
    world.belljar(&["rm", "cold"]).ok();

    world.sh("echo edit >deps/library/core/file").ok();
    let bundle = text(&world.session("retire", &["--delete"]).value()["bundle"]);
    assert_eq!(world.host(&format!("git clone -q {bundle} saved; cat saved/file")).ok(), "edit");
}

#[test]
fn any_other_submodule_needs_consent_and_never_gets_the_token() {
    let (world, server) = served(World::new());
    let elsewhere = Server::start(world.outside("remotes").into());
    let origin = Origin::new(&world).served_by(&server);
    let private = Origin::empty(&world, "private").served_by(&elsewhere);
    let commit = private.change("trunk", "echo private >file");
    link(&origin, "local", &private.path, &commit);
    link(&origin, "foreign", &private.url, &commit);
    link(&origin, "odd", "--upload-pack=false", &commit);

    let warnings = origin.start(&[]).value()["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 3, "{warnings}");
    assert!(text(&warnings[0]).contains("--allow-submodule"));
    assert_eq!(world.sh("find local foreign odd -mindepth 1").ok(), "");
    assert_eq!(elsewhere.state().requests.len(), 0);

    origin.start(&["--allow-submodule", &private.path]).ok();
    assert_eq!(world.sh("cat local/file").ok(), "private");
    origin.start(&["--allow-submodule", &private.url]).refused("CLONE_FAILED", "foreign");
    assert_eq!(elsewhere.logins(), 0);
    assert_ne!(elsewhere.state().requests.len(), 0);
}
