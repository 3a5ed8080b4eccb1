//! Images, under a server's policy.

use serde_json::json;

use super::client::{Answer, Server};
use crate::support::World;
use crate::support::images::{Image, Layer};
use crate::support::registry::Registry;

fn path(name: &str) -> String {
    format!("/v1/images/{}", name.replace('/', "%2F"))
}

#[test]
fn clients_pull_see_and_remove_only_the_images_that_the_policy_lists() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.log_in(&world);
    let image = Image::of([Layer::new().file("file", "")]);
    let [listed, other] =
        ["listed", "other"].map(|name| registry.push(&world, &image.layout(&world), name, &[]));
    image.load(&world, "localhost/template");
    image.load(&world, "localhost/private");
    let policy = format!("[choices]\nimage = [{listed:?}, 'localhost/template']");
    let server = Server::with_policy(&world, &policy);

    let pulled = server.call("POST /v1/images", json!({ "name": listed })).ok();
    let full = format!("{listed}:latest");
    assert_eq!(pulled["name"], full);
    assert_eq!(server.ask(&format!("GET {}", path(&full))).ok(), pulled);
    server.call("POST /v1/images", json!({ "name": other })).denied();
    let names = || {
        let all = server.ask("GET /v1/images").ok();
        all.as_array().unwrap().iter().map(|info| info["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(names(), [&*full, "localhost/template:latest"]);
    for name in ["localhost/private", "localhost/missing", pulled["id"].as_str().unwrap()] {
        for method in ["GET", "DELETE"] {
            server.ask(&format!("{method} {}", path(name))).denied();
        }
    }

    let refusal = server.ask(&format!("DELETE {}", path("localhost/template"))).denied();
    assert!(refusal.contains("was not pulled"), "{refusal}");
    assert_eq!(server.ask(&format!("DELETE {}", path(&listed))).status, 204);
    assert_eq!(names(), ["localhost/template:latest"]);
    server.ask(&format!("GET {}", path(&listed))).error(404, "NOT_FOUND");
}

#[test]
fn the_operator_lists_and_removes_a_tenants_image_that_the_policy_does_not_name() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.log_in(&world);
    let image = Image::of([Layer::new().file("file", "")]);
    let name = registry.push(&world, &image.layout(&world), "old", &[]);
    let before = Server::with_policy(&world, &format!("choices.image = [{name:?}]"));
    before.client(&world, &["red"]).call("POST /v1/images", json!({ "name": name })).ok();

    let server = Server::start(&world, &[]);
    let (red, removal) = (server.client(&world, &["red"]), format!("DELETE {}", path(&name)));
    assert_eq!(red.ask("GET /v1/images").ok(), json!([]));
    red.ask(&removal).denied();
    let for_red = |route| Answer::from(server.begin(route, "Belljar-Tenant: red\r\n")).ok();
    assert_eq!(for_red("GET /v1/images")[0]["name"], format!("{name}:latest"));
    for_red(&removal);
    assert_eq!(for_red("GET /v1/images"), json!([]));
}
