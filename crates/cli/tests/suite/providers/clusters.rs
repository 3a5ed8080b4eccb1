//! The way to a cluster, and refusals that a real one gives only by chance.

use serde_json::{Value, json};

use super::mock::{Mock, Request};
use crate::support::World;

fn status(code: u16, reason: &str, message: &str) -> (u16, Value) {
    let status = json!({
        "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    (code, status)
}

/// What `create` says on stderr.
fn create(world: &World, cluster: Value) -> String {
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{ "name": "a", "context": { "cluster": "a" } }],
        "clusters": [{ "name": "a", "cluster": cluster }],
    });
    world.write(world.home.join(".kube/config"), kubeconfig.to_string());
    let options = "--provider=kubernetes --image=a --guest-image=b --network=host --volume-size=0";
    world
        .belljar(&["create", "dev"].into_iter().chain(options.split(' ')).collect::<Vec<_>>())
        .stderr
}

#[test]
fn a_create_that_races_for_a_quota_is_tried_again_and_one_that_exceeds_it_is_not() {
    let mut refusals = vec![
        status(403, "Forbidden", "exceeded quota: team"),
        status(409, "Conflict", "Operation cannot be fulfilled on resourcequotas \"team\""),
        status(403, "Forbidden", "status unknown for quota: team"),
    ];
    let cluster = Mock::on_port(move |request: &Request| match request.method.as_str() {
        "POST" => refusals.pop().unwrap(),
        _ => status(404, "NotFound", "not found"),
    });
    let said = create(&World::new(), json!({ "server": format!("http://{}", cluster.address) }));
    assert!(said.contains("exceeded quota"), "{said}");
}

#[test]
fn a_proxy_is_used_as_kubectl_would_and_its_password_is_never_shown() {
    let mut world = World::new();
    let [proxy, local] =
        [(); 2].map(|()| Mock::on_port(|_: &Request| status(403, "Forbidden", "no")));
    let near = json!({ "server": format!("http://{}", local.address) });
    let asked = || proxy.requests().pop().unwrap();
    world.variables.push(("HTTPS_PROXY".into(), format!("me:sesame@{}", proxy.address)));
    create(&world, near.clone());
    assert!(proxy.requests().is_empty() && !local.requests().is_empty());

    let said = create(&world, json!({ "server": "https://cluster.example.com:6443" }));
    assert_eq!(asked().path, "cluster.example.com:6443");
    assert_eq!(asked().header("proxy-authorization"), "Basic bWU6c2VzYW1l");
    assert!(!said.contains("sesame"), "{said}");

    let through = |scheme| json!({ "server": near["server"], "proxy-url": format!("{scheme}://me:sesame@{}", proxy.address) });
    create(&world, through("http"));
    assert_eq!(asked().path, local.address);
    for scheme in ["ftp", "socks5"] {
        let said = create(&world, through(scheme));
        assert!(said.contains("socks5 URL") && !said.contains("sesame"), "{said}");
    }
}

#[test]
fn the_wait_for_a_pod_outlasts_a_passing_error_and_no_other() {
    let lasting = std::iter::repeat(status(403, "Forbidden", "no watching"));
    let mut refusals = [status(500, "InternalError", "new leader")].into_iter().chain(lasting);
    let mut is_there = false;
    let cluster = Mock::on_port(move |request: &Request| {
        is_there = request.method == "POST" || is_there && request.method != "DELETE";
        match request.path.as_str() {
            _ if request.query.contains("watch=true") => refusals.next().unwrap(),
            path if is_there && path.contains("/pods") => (200, json!({ "metadata": {} })),
            _ => status(404, "NotFound", "not found"),
        }
    });
    let said = create(&World::new(), json!({ "server": format!("http://{}", cluster.address) }));
    assert!(said.contains("no watching"), "{said}");
}

#[test]
fn an_empty_current_context_gives_way_to_the_next_files() {
    let mut world = World::new();
    let files = [world.write("../first", "current-context: ''"), world.home.join(".kube/config")];
    world.variables.push(("KUBECONFIG".into(), files.map(|it| it.display().to_string()).join(":")));
    let cluster = Mock::on_port(|_: &Request| status(403, "Forbidden", "reached"));
    let said = create(&world, json!({ "server": format!("http://{}", cluster.address) }));
    assert!(said.contains("reached"), "{said}");
}
