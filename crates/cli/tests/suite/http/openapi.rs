use std::path::Path;

use serde_json::Value;

use super::client::Server;
use crate::support::World;

#[test]
fn the_document_in_docs_is_the_one_that_is_served() {
    let world = World::new();
    let served = Server::start(&world, &[]).ask("GET /openapi.json").ok();
    let served = serde_json::to_string_pretty(&served).unwrap() + "\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/openapi.json");
    crate::compatibility::assert_snapshot(&path, &served);
}

#[test]
fn every_reference_leads_to_a_schema_and_no_two_types_share_a_name() {
    let world = World::new();
    let text = Server::start(&world, &[]).ask("GET /openapi.json").text();
    let document: Value = serde_json::from_str(&text).unwrap();
    let schemas = document["components"]["schemas"].as_object().unwrap();
    for rest in text.split("\"#/components/schemas/").skip(1) {
        let name = rest.split('"').next().unwrap();
        assert!(schemas.contains_key(name), "{name}");
        // The generator numbers the second type of a name.
        assert!(!name.ends_with(|last: char| last.is_ascii_digit()), "{name}");
    }
}
