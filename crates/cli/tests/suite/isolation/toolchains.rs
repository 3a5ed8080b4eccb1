use std::path::Path;

use crate::support::{Run, World};

for_each_user!(
    toolchains_under_home_run_without_their_credentials,
    a_path_entry_in_the_workspace_opens_nothing,
);

fn program(world: &World, path: &str, body: &str) {
    let path = world.write(world.home.join(path), format!("#!/bin/sh\n{body}\n"));
    world.host(&format!("chmod +x '{}'", path.display())).ok();
}

fn put_on_path(world: &mut World, folders: &[&str]) {
    let folders = folders.iter().map(|folder| format!("{}:", world.home.join(folder).display()));
    world.variables.push(("PATH".into(), folders.collect::<String>() + "/usr/bin:/bin"));
}

/// Each is laid out as its installer does it.
fn toolchains_under_home_run_without_their_credentials(mut world: World) {
    program(&world, ".nvm/versions/node/v20/lib/node_modules/npm/cli", "echo nvm");
    program(&world, ".cargo/bin/rustup", "exec ~/.rustup/toolchains/stable/bin/cargo");
    program(&world, ".rustup/toolchains/stable/bin/cargo", "echo rustup");
    program(&world, ".pyenv/shims/py", "exec ~/.pyenv/versions/3/bin/py");
    program(&world, ".pyenv/versions/3/bin/py", "echo pyenv");
    program(&world, "miniconda/bin/snake", "cat ~/miniconda/lib/name");
    program(&world, ".local/share/uv/python/3/bin/uvpy", "cat ~/.local/share/uv/python/3/lib/name");
    world.write(world.home.join("miniconda/lib/name"), "conda\n");
    world.write(world.home.join(".local/share/uv/python/3/lib/name"), "uv\n");
    let links =
        "cd; mkdir .nvm/versions/node/v20/bin .local/bin; ln -s versions/node/v20 .nvm/current
        ln -s ../lib/node_modules/npm/cli .nvm/current/bin/pm; ln -s rustup .cargo/bin/cargo
        ln -s ~/.local/share/uv/python/3/bin/uvpy .local/bin";
    world.host(links).ok();
    let secrets = [
        ".cargo/credentials.toml",
        ".nvm/versions/node/v20/etc/npmrc",
        "miniconda/.condarc",
        ".local/share/keyrings/login",
        ".netrc",
    ];
    secrets.iter().for_each(|path| drop(world.write(world.home.join(path), "secret")));
    put_on_path(
        &mut world,
        &[".nvm/current/bin", ".cargo/bin", ".pyenv/shims", "miniconda/bin", ".local/bin", ""],
    );

    world.create(&[]);
    assert_eq!(world.sh("pm; cargo; py; snake; uvpy").ok(), "nvm\nrustup\npyenv\nconda\nuv");
    for path in secrets {
        world.sh(&format!("cat ~/{path}")).fails_with("No such file");
    }
    world.sh("touch ~/.pyenv/shims/a").fails_with("Read-only");
    world.sh("touch ~/.cargo/bin/mine ~/.local/bin/mine").ok();
    assert!(!world.exists(world.home.join(".cargo/bin/mine")));
}

fn a_path_entry_in_the_workspace_opens_nothing(mut world: World) {
    program(&world, "private/bin/tool", "echo found");
    world.host("ln -s ~/private/bin bin; mkdir tools; ln -s ~/private/bin/tool tools").ok();
    put_on_path(&mut world, &["../work/bin", "../work/tools"]);
    assert_eq!(world.run(&[], "tool").status, 127);
    put_on_path(&mut world, &["private/bin"]);
    assert_eq!(world.run(&[], "tool").ok(), "found");
}

/// With the real toolchains of whoever runs the tests, wherever those are installed.
#[test]
fn package_managers_install_from_local_fixtures() {
    let world = World::new();
    world.write("js/package.json", r#"{"name":"hi-js","version":"1.0.0","bin":{"hi-js":"hi.js"}}"#);
    world.write("js/hi.js", "#!/usr/bin/env node\nconsole.log('npm')");
    world.write("rs/Cargo.toml", "[package]\nname = 'hi-rs'\nversion = '1.0.0'\nedition = '2021'");
    world.write("rs/src/main.rs", "fn main() { println!(\"cargo\") }");
    world.write("py/hi.py", "print('pip')");
    world.write("py/hi-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: hi\nVersion: 1\n");
    world.write("py/hi-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    world.write("py/hi-1.dist-info/RECORD", "");
    let mut create = world.command(&["create", "dev"]);
    for name in ["PATH", "HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
        create.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    Run::of(&mut create).ok();

    world.sh("npm install --global --offline ./js").ok();
    world.sh("cargo install --offline --debug --path rs").ok();
    world.sh("cd py; python3 -m zipfile -c ../hi-1-py3-none-any.whl *; python3 -m venv ~/env").ok();
    world.sh("~/env/bin/pip install --no-index *.whl").ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("hi-js; hi-rs; ~/env/bin/python -m hi").ok(), "npm\ncargo\npip");
    assert!(!Path::new(&std::env::var("HOME").unwrap()).join(".cargo/bin/hi-rs").exists());
}
