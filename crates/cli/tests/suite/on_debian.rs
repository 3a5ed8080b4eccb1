//! Real package managers in a real image. The conformance tests run on it too.

use crate::support::debian::{DEBIAN, prepared};
use crate::support::registry::Registry;
use crate::support::{Background, World, with_one_user, with_subordinate_ids};

const FORKS: usize = 10;
const SERVER: &str = "$(echo /usr/lib/postgresql/*/bin)";

/// An apt repository on the host's loopback.
struct Repository {
    address: String,
    _server: Background,
}

impl Repository {
    fn start(world: &World) -> Option<Self> {
        let mut command = world.host_command("python3");
        command.args([
            "-u",
            "-c",
            "import http.server as s, sys; sys.stderr = open('/dev/null', 'w'); \
            server = s.ThreadingHTTPServer(('127.0.0.1', 0), s.SimpleHTTPRequestHandler); \
            print(server.server_port); server.serve_forever()",
        ]);
        let mut server = Background::start(command.current_dir(prepared()?.join("packages")));
        Some(Self { address: format!("localhost:{}", server.line()), _server: server })
    }

    /// Creates `dev`, and installs packages in it.
    fn install(&self, world: &World, options: &[&str], packages: &str) {
        let address = &self.address;
        world.create(&[options, &["--no-workspace", "--allow-host", address]].concat());
        let script = format!(
            "echo 'deb [trusted=yes] http://{address} ./' | sudo tee /etc/apt/sources.list &&
             sudo apt-get update &&
             sudo DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {packages}"
        );
        world.sh(&script).ok();
    }
}

/// Pushes Debian to a registry that wants a password, and installs PostgreSQL in a sandbox of it.
fn install_postgresql(world: &World) -> Option<()> {
    let (registry, repository) = (Registry::start(world), Repository::start(world)?);
    let image = registry.push(world, &prepared()?.join("layout"), "debian", &[]);
    world.belljar(&["run", "--image", &image, "true"]).fails_with(&registry.address);
    registry.log_in(world);
    repository.install(world, &["--image", &image], "postgresql");
    Some(())
}

/// `start` starts the server of a fork of `dev`.
fn assert_forks_serve(world: &World, start: &str) {
    world.belljar(&["checkpoint", "create", "dev", "installed"]).ok();
    let inside = |number, script: &str| {
        world.belljar(&["exec", &format!("fork-{number}"), "--", "sh", "-ec", script]).ok()
    };
    for number in 0..FORKS {
        world
            .belljar(&["create", &format!("fork-{number}"), "--from=installed", "--user=postgres"])
            .ok();
        inside(
            number,
            &format!("{start}; psql -c 'create table own as select {number} as number'"),
        );
    }
    for number in 0..FORKS {
        assert_eq!(inside(number, "psql -Atc 'select number from own'"), number.to_string());
    }
    let mut find = std::process::Command::new("find");
    find.arg(&world.state).args(["-ignore_readdir_race", "-type", "f", "-perm", "/6000"]);
    assert_eq!(crate::support::Run::of(&mut find).ok(), "");
}

#[test]
fn with_one_user_postgresql_is_installed_and_ten_forks_each_serve_a_query() {
    with_one_user(|world| {
        let Some(()) = install_postgresql(&world) else { return };
        world.belljar(&["update", "dev", "--user=postgres"]).ok();
        world.belljar(&["stop", "dev"]).ok();
        world.sh(&format!("{SERVER}/initdb --no-sync ~/data")).ok();
        assert_forks_serve(&world, &format!("{SERVER}/pg_ctl start -D ~/data -l ~/log -o -F"));
    });
}

#[test]
fn with_subordinate_ids_postgresql_is_installed_and_ten_forks_each_serve_a_query() {
    with_subordinate_ids(|world| {
        let Some(()) = install_postgresql(&world) else { return };
        let query = "service postgresql start >&2; su postgres -c 'psql -Atc \"select user\"'";
        assert_eq!(world.sh(&format!("{query}; service postgresql stop >&2")).ok(), "postgres");
        assert_forks_serve(&world, "pg_ctlcluster $(ls /etc/postgresql) main start");
    });
}

#[test]
fn a_user_other_than_root_installs_with_apt_and_pip_through_sudo() {
    let Some(world) = World::on_debian() else { return };
    let repository = Repository::start(&world).unwrap();
    repository.install(&world, &["--image", DEBIAN, "--user=nobody"], "python3-pip sudo");
    let script = "mkdir project; cd project; echo 'print(7)' >seven.py
        echo 'import setuptools; setuptools.setup(name=\"seven\", py_modules=[\"seven\"])' >setup.py
        sudo pip install -q --break-system-packages --no-index --no-build-isolation . &&
        cd / && python3 -m seven && stat -c %a /usr/bin/sudo";
    assert_eq!(world.sh(script).ok(), "7\n755");
}

#[test]
fn a_session_has_its_repository_and_the_images_git() {
    let Some(world) = World::on_debian() else { return };
    Repository::start(&world).unwrap().install(&world, &[], "git");
    world.belljar(&["image", "commit", "dev", "localhost/git"]).ok();
    let identity =
        "git config --global user.name Test; git config --global user.email t@example.com";
    world
        .host(&format!("{identity}; git init -q; echo one >file; git add .; git commit -qm one"))
        .ok();
    world.belljar(&["session", "start", "work", "--repo=.", "--image=localhost/git"]).ok();
    let script = "echo two >file; git commit -qam two; git log --format=%s:%an";
    assert_eq!(
        world.belljar(&["exec", "work", "--", "sh", "-c", script]).ok(),
        "two:Test\none:Test"
    );
}
