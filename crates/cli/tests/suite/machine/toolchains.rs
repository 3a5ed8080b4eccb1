use super::{install_python, program};
use crate::support::World;

for_each_user!(
    a_virtual_environment_finds_its_interpreter_under_home,
    a_virtual_environment_opens_nothing_but_an_installed_python,
    another_projects_environment_cannot_lead_out_of_itself,
    programs_in_local_bin_find_what_they_need_and_no_more,
    a_linked_package_runs_without_the_keys_in_its_checkout,
    personal_folders_show_only_programs_and_their_modules,
    a_lasting_sandbox_follows_an_upgrade_on_the_host,
    packages_of_pip_install_user_are_found_and_more_can_be_added,
    downloaded_pythons_and_browsers_are_shown_without_profiles,
);

const BASE: &str = "-c 'import sys; print(sys.base_prefix)'";

fn with_local_bin(world: &mut World, more: &str) {
    let path = format!("{more}{}/.local/bin:/usr/bin:/bin", world.home.display());
    world.variables.push(("PATH".into(), path));
}

#[track_caller]
fn assert_unseen(world: &World, paths: &[&str]) {
    for path in paths {
        world.host(&format!("test -e ~/{path}")).ok();
        assert_eq!(world.run(&[], &format!("test -e ~/{path}")).status, 1, "{path}");
    }
}

fn a_virtual_environment_finds_its_interpreter_under_home(world: World) {
    install_python(&world, "pythons/3.1.4");
    world.write(world.home.join("pythons/3.1.4/conda-meta/state"), "secret");
    world.host("ln -s 3.1.4 ~/pythons/3.1").ok();
    for environment in [".venv", "env", "backend/.venv"] {
        world.host(&format!("~/pythons/3.1/bin/python3 -m venv --without-pip {environment}")).ok();
        let script = format!("{environment}/bin/python {BASE}");
        assert!(world.host(&script).ok().contains("/pythons/"));
        assert_eq!(world.run(&[], &script).ok(), world.host(&script).ok());
        assert_unseen(&world, &["pythons/3.1.4/conda-meta/state"]);
        world.host(&format!("rm -r {environment}")).ok();
    }
    assert_unseen(&world, &["pythons"]);
    world.host("mkdir ~/links; ln -s ~/pythons/3.1/bin/python3 ~/links; ~/links/python3 -m venv --without-pip .venv").ok();
    let script = format!(".venv/bin/python {BASE} | xargs realpath");
    assert_eq!(world.run(&[], &script).ok(), world.host(&script).ok());
}

fn a_virtual_environment_opens_nothing_but_an_installed_python(world: World) {
    program(&world, "private/bin/python3", "#!/bin/sh");
    world.write(world.home.join("private/lib/key"), "secret");
    world.write(world.home.join(".ssh/id"), "secret");
    // As a sandbox in another project could have left it.
    install_python(&world, "other");
    world.host("ln -s ~/.ssh ~/other/include; ln -s .. ~/other/lib64; ln -s . ~/other/share").ok();
    // The sandbox has a folder of its own by this name.
    world.host("ln -s /var/log ~/other/terminfo").ok();
    world.write(world.home.join("other/.env"), "secret");
    for target in ["~/.ssh", "~/.ssh/id", "~/private/bin/python3", "~/other/bin/python3"] {
        let plant = format!(
            "rm -rf .venv; mkdir -p .venv/bin; ln -s {target} .venv/bin/python; ln -s ~/.ssh .venv/lib
            echo home = ~/private/bin >.venv/pyvenv.cfg"
        );
        world.run(&[], &plant).ok();
        assert_unseen(
            &world,
            &[".ssh", "private", "other/include/id", "other/share/terminfo", "other/.env"],
        );
    }
    world.run(&[], &format!(".venv/bin/python {BASE}")).ok();
}

fn another_projects_environment_cannot_lead_out_of_itself(mut world: World) {
    program(&world, "other/.venv/bin/tool", "#!/bin/sh\necho found");
    world.write(world.home.join(".ssh/id"), "secret");
    world.host("cd ~/other/.venv; ln -s ~/.ssh lib; ln -s ~/.ssh/id bin/key").ok();
    let bin = format!("{}/other/.venv/bin:", world.home.display());
    with_local_bin(&mut world, &bin);
    assert_eq!(world.run(&[], "tool").ok(), "found");
    assert_unseen(&world, &[".ssh", "other/.venv/lib/id", "other/.venv/bin/key"]);

    program(&world, "work/bin/deploy", "#!/bin/sh\n# secret");
    world.variables.push(("VIRTUAL_ENV".into(), format!("{}/other/.venv", world.home.display())));
    for plant in [
        "ln -s ~/work/bin/deploy .venv/bin",
        "rm -r .venv/bin; ln -s ~/.ssh .venv/bin",
        "rm -r .venv; ln -s ~/work .venv",
    ] {
        world.host(&format!("cd ~/other; {plant}")).ok();
        assert_unseen(&world, &[".ssh", "work"]);
    }
}

fn programs_in_local_bin_find_what_they_need_and_no_more(mut world: World) {
    let beside = "#!/bin/sh\ncd \"$(dirname \"$(readlink -f \"$0\")\")\"; cat";
    program(&world, "apps/flat-1/flat", &format!("{beside} lib/name libflat.so.1"));
    program(&world, "apps/cloud/2/dist/cloud", &format!("{beside} libcloud.so"));
    program(&world, "my apps/wrapped/bin/wrapped", &format!("{beside} ../share/name"));
    program(&world, "work/deploy", "#!/bin/sh\necho deploy");
    program(&world, ".local/bin/wrapped", "#!/bin/sh\nexec \"$HOME/my apps/wrapped/bin/wrapped\"");
    install_python(&world, "conda");
    let script = format!("#!{}/conda/bin/python3\nprint('script')", world.home.display());
    program(&world, ".local/bin/script", &script);
    let needed = [
        ("apps/flat-1/lib/name", "flat"),
        ("apps/flat-1/libflat.so.1", "1\n"),
        ("apps/cloud/2/dist/libcloud.so", "cloud\n"),
        ("my apps/wrapped/share/name", "wrapped\n"),
    ];
    needed.iter().for_each(|(path, text)| drop(world.write(world.home.join(path), text)));
    let secrets = [
        "apps/flat-1/token",
        "work/.env",
        "work/lib/key",
        "work/.git/config",
        "conda/conda-meta/state",
    ];
    secrets.iter().for_each(|path| drop(world.write(world.home.join(path), "secret")));
    let links = "cd ~/apps/cloud; mkdir 2/bin; ln -s 2 current; ln -s ../dist/cloud 2/bin
        ln -s ~/apps/cloud/current/bin/cloud ../../apps/flat-1/flat ~/work/deploy ~/.local/bin";
    world.host(links).ok();
    with_local_bin(&mut world, "");
    let all = "flat; cloud; wrapped; script; deploy";
    assert_eq!(world.run(&[], all).ok(), "flat1\ncloud\nwrapped\nscript\ndeploy");
    assert_unseen(&world, &secrets);
}

fn a_linked_package_runs_without_the_keys_in_its_checkout(mut world: World) {
    let beside = "#!/bin/sh\ncd \"$(dirname \"$(readlink -f \"$0\")\")\"/..; cat";
    program(
        &world,
        "src/cli/bin/cli",
        &format!("{beside} dist/a.js auth/token.js node_modules/.b/c"),
    );
    program(&world, "src/mono/app/bin/app", &format!("{beside} lib/modules/a.rb"));
    let needed = "cli/dist/a.js cli/auth/token.js cli/node_modules/.b/c mono/app/lib/modules/a.rb";
    let secrets = "cli/.env cli/.npmrc cli/.git/config cli/dist/.env cli/bin/.env cli/mine.json \
        cli/data/a cli/auth/prod.json cli/a.pem mono/.git/config mono/app/.env mono/app/lib/.env \
        mono/app/ssl/a mono/app/bin/notes";
    for (paths, text) in [(needed, "1"), (secrets, "hush")] {
        paths
            .split(' ')
            .for_each(|path| drop(world.write(world.home.join("src").join(path), text)));
    }
    world.write(world.home.join("src/cli/.gitignore"), "dist\nnode_modules\nmine.json\ndata");
    let link = "mkdir -p ~/.npm-global/bin ~/.npm-global/lib/node_modules; cd ~/.npm-global
        ln -s ../../../src/cli lib/node_modules; ln -s ../lib/node_modules/cli/bin/cli bin";
    world.host(link).ok();
    let home = world.home.display().to_string();
    with_local_bin(&mut world, &format!("{home}/.npm-global/bin:{home}/src/mono/app/bin:"));
    assert_eq!(world.run(&[], "cli; app; grep -Rs hush ~").stdout, "1111");
}

fn personal_folders_show_only_programs_and_their_modules(mut world: World) {
    let python = "#!/usr/bin/python3\nimport helper";
    program(&world, "tools/mytool/main.py", python);
    program(&world, "scripts/report", python);
    program(&world, "bin/get-token", "#!/bin/sh\n. ~/bin/common.sh");
    let needed = [
        ("tools/mytool/helper.py", "import parts"),
        ("tools/mytool/parts/__init__.py", "print(1)"),
        ("scripts/helper.py", "print(2)"),
        ("bin/common.sh", "echo 3"),
    ];
    needed.iter().for_each(|(path, text)| drop(world.write(world.home.join(path), text)));
    for folder in ["tools/mytool", "scripts", "bin", ".local/bin"] {
        for name in [".env", "token.txt", "notes", "other.py", "old/a", "lib/.env", "parts/.env"] {
            world.write(world.home.join(folder).join(name), "hush");
        }
    }
    world
        .host("ln -s ~/tools/mytool/main.py ~/.local/bin/mytool; ln -s get-token ~/bin/short")
        .ok();
    let home = world.home.display().to_string();
    with_local_bin(&mut world, &format!("{home}/bin:{home}/scripts:"));
    world.create(&[]);
    let all = "mytool; report; short; grep -Rs hush ~ /run/belljar/host";
    assert_eq!(world.sh(all).stdout, "1\n2\n3\n");
    // A file and a link change places.
    world.host("cd ~/bin; mv get-token short; ln -s short get-token").ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("short; get-token").ok(), "3\n3");
}

fn a_lasting_sandbox_follows_an_upgrade_on_the_host(mut world: World) {
    with_local_bin(&mut world, "");
    world.create(&[]);
    for version in ["1", "2"] {
        program(&world, format!("versions/{version}"), &format!("#!/bin/sh\necho {version}"));
        world
            .host(&format!("mkdir -p ~/.local/bin; ln -sf ~/versions/{version} ~/.local/bin/tool"))
            .ok();
        world.belljar(&["stop", "dev"]).ok();
        assert_eq!(world.sh("tool").ok(), version);
    }
}

fn packages_of_pip_install_user_are_found_and_more_can_be_added(mut world: World) {
    with_local_bin(&mut world, "");
    for name in ["outer", "inner"] {
        let info = format!("{name}/{name}-1.dist-info");
        world.write(format!("{name}/{name}.py"), format!("def main(): print('{name}')"));
        world.write(
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"),
        );
        world.write(format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
        world.write(
            format!("{info}/entry_points.txt"),
            format!("[console_scripts]\n{name} = {name}:main"),
        );
        world.write(format!("{info}/RECORD"), "");
    }
    let install = |name| {
        format!(
            "cd {name}; python3 -m zipfile -c ../{name}-1-py3-none-any.whl *; cd ..
            PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip -q install --user --no-index {name}-*.whl"
        )
    };
    world.host(&install("outer")).ok();
    assert_eq!(world.run(&[], &(install("inner") + "; outer; inner")).ok(), "outer\ninner");
    assert!(!world.exists(world.home.join(".local/bin/inner")));
}

fn downloaded_pythons_and_browsers_are_shown_without_profiles(world: World) {
    let shown = [
        ".local/share/uv/python/cpython-3/bin/python",
        ".cache/ms-playwright/chromium-1/INSTALLATION_COMPLETE",
    ];
    let secrets =
        [".local/share/uv/credentials/credentials.toml", ".cache/ms-playwright/mcp-chrome/Cookies"];
    shown.iter().chain(&secrets).for_each(|path| drop(world.write(world.home.join(path), "")));
    world.run(&[], &format!("cd; cat {}; mkdir .cache/ms-playwright/new", shown.join(" "))).ok();
    assert_unseen(&world, &secrets);
}
