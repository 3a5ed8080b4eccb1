//! Pulls from a registry that wants tokens, is far away, or misbehaves.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::{count, names, top_layer};
use crate::support::images::{Image, Layer, digest};
use crate::support::registry::ENCODED_LOGIN;
use crate::support::{Background, Run, World, eventually};

const CERTIFICATES: &str = "
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'
    $new -subj /CN=authority -keyout ca.key -out ca.pem
    $new -subj /CN=registry -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:registry.test,IP:127.0.0.1";

struct Served {
    server: Background,
    address: String,
    world: World,
}

fn text() -> String {
    "good".repeat(5000)
}

impl Served {
    fn new(layers: usize, is_secure: bool) -> Self {
        let world = World::new();
        let layer = |count| Layer::new().file("text", text()).file(&format!("{count}"), "");
        let mut python = world.host_command("python3");
        python.args(["-c", include_str!("registry.py")]).stdin(Stdio::piped());
        python.arg(Image::of((0..layers).map(layer)).layout(&world));
        if is_secure {
            world.host(CERTIFICATES).ok();
            python.args(["cert.pem", "key.pem"]);
        }
        let mut server = Background::start(&mut python);
        Self { address: format!("127.0.0.1:{}", server.line()), server, world }
    }

    fn name(&self, mood: &str) -> String {
        format!("{}/{mood}:latest", self.address)
    }

    fn pull(&self, mood: &str) -> Run {
        self.world.belljar(&["image", "pull", &self.name(mood)])
    }

    /// The pull must bring the image whole. It is removed again.
    #[track_caller]
    fn check(&self, pull: Run) {
        let name = pull.ok();
        assert_eq!(self.world.read(top_layer(&self.world, &name).join("text")), text());
        self.world.belljar(&["image", "rm", &name]).ok();
    }

    /// The ranges of the requests for layers that have not been read yet.
    fn ranges(mut self) -> Vec<String> {
        drop(self.server.child.stdin.take());
        self.server.finish().stdout.lines().map(|line| line["layer ".len()..].to_owned()).collect()
    }
}

#[test]
fn a_token_is_fetched_with_a_password_or_an_identity_and_again_when_it_expires() {
    let served = Served::new(1, false);
    served.check(served.pull("expiring"));
    served.pull("private").fails_with("refuses a pull without credentials");
    for entry in [json!({ "auth": ENCODED_LOGIN }), json!({ "identitytoken": "identity" })] {
        let config = json!({ "auths": { &served.address: entry } });
        served.world.write(served.world.home.join(".docker/config.json"), config.to_string());
        served.check(served.pull("private"));
    }
}

#[test]
fn a_redirect_is_followed_without_the_token() {
    let served = Served::new(1, false);
    served.check(served.pull("redirecting"));
}

#[test]
fn a_download_that_breaks_off_goes_on_where_it_was() {
    let served = Served::new(1, false);
    served.check(served.pull("breaking"));
    served.check(served.pull("restarting"));
    assert_eq!(served.ranges(), ["None", "bytes=4096-", "None", "bytes=4096-"]);
}

#[test]
fn a_busy_registry_is_asked_again_but_not_for_ever() {
    let served = Served::new(1, false);
    served.check(served.pull("busy"));
    served.pull("down").fails_with("429 Too Many Requests");
}

#[test]
fn layers_are_downloaded_side_by_side() {
    // The registry sends none of them until all three are asked for.
    let served = Served::new(3, false);
    served.check(served.pull("parallel"));
}

#[test]
fn what_does_not_match_its_digest_is_not_stored() {
    let served = Served::new(1, false);
    served.pull("lying").fails_with("does not match that digest");
    let by_digest = format!("{}/honest@{}", served.address, digest(b"another manifest"));
    served.world.belljar(&["image", "pull", &by_digest]).fails_with("does not match that digest");
    assert_eq!((count(&served.world, "layers"), count(&served.world, "scratch")), (0, 0));
    served.check(served.pull("honest"));
}

#[test]
fn a_killed_pull_leaves_nothing_half_made() {
    let mut served = Served::new(1, false);
    let pull = served.world.background(&["image", "pull", &served.name("stalling")]);
    served.server.line();
    pull.signal(Signal::KILL);
    pull.finish();
    assert_eq!((names(&served.world).len(), count(&served.world, "layers")), (0, 0));
    served.check(served.pull("stalling"));
    assert_eq!((count(&served.world, "scratch"), count(&served.world, "images/claims")), (0, 0));
}

#[test]
fn pulls_at_once_download_a_layer_once_and_a_prune_spares_them() {
    let mut served = Served::new(1, false);
    let name = served.name("stalling");
    let pulls = [(); 3].map(|()| served.world.background(&["image", "pull", &name]));
    served.server.line();
    eventually("all have begun", || count(&served.world, "images/claims") == 3);
    served.world.belljar(&["image", "prune", "--all"]).ok();
    served.server.child.stdin.as_mut().unwrap().write_all(b"go on\n").unwrap();
    let [one, two, three] = pulls.map(Background::finish);
    assert_eq!([one.ok(), two.ok()], [&*name; 2]);
    served.check(three);
    assert_eq!(served.ranges(), [""; 0]);
}

#[test]
fn a_private_authority_is_trusted_only_once_it_is_named() {
    let served = Served::new(1, true);
    served.pull("app").fails_with("name its certificate authority with --ca-file");
    let world = &served.world;
    served.check(world.belljar(&["image", "pull", &served.name("app"), "--ca-file", "ca.pem"]));
    let dockers = world.home.join(".docker/certs.d").join(&served.address).join("ca.crt");
    world.write(dockers, world.read("ca.pem"));
    served.check(served.pull("app"));
}

#[test]
fn a_far_registry_is_reached_through_the_proxy_and_never_by_plain_http() {
    let mut served = Served::new(1, true);
    let proxy = format!("http://{}", served.address);
    let variables = [("HTTPS_PROXY", &*proxy), ("HTTP_PROXY", &proxy), ("SSL_CERT_FILE", "ca.pem")];
    served.world.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
    served.address = "registry.test".to_owned();
    served.check(served.pull("app"));
    for mood in ["plain-realm", "redirecting"] {
        served.pull(mood).fails_with("http://registry.test, and plain HTTP is for localhost only");
    }
}
