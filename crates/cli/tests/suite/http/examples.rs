//! Runs what docs/guides/http.md and examples/http show.

use std::path::PathBuf;

use super::client::{Server, TOKEN};
use crate::support::{Run, World};

fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn page() -> String {
    std::fs::read_to_string(repository("docs/guides/http.md")).unwrap()
}

/// The page's code blocks in one language, joined.
fn blocks(language: &str) -> String {
    let (page, fence) = (page(), format!("```{language}\n"));
    let found: String =
        page.split(&fence).skip(1).filter_map(|it| it.split("```").next()).collect();
    assert!(!found.is_empty(), "the page has no {language}");
    found
}

fn as_client(world: &World, server: &Server, words: &[&str]) -> String {
    let mut command = world.host_command(words[0]);
    command.args(&words[1..]).env("BELLJAR_URL", format!("http://{}", server.address));
    Run::of(command.env("BELLJAR_TOKEN", TOKEN)).ok()
}

#[test]
fn the_curl_examples_print_what_the_page_shows() {
    let world = World::new();
    let (mut script, mut shown) = (String::new(), Vec::new());
    let transcript = blocks("console");
    for line in transcript.lines() {
        match line.strip_prefix("$ ").or(Some(line).filter(|_| script.ends_with("\\\n"))) {
            Some(command) => script += &format!("{command}\n"),
            None => shown.push(line),
        }
    }
    let printed =
        as_client(&world, &Server::start(&world, &[]), &["bash", "-eo", "pipefail", "-c", &script]);
    assert_eq!(printed, shown.join("\n"));
}

#[test]
fn the_python_examples_run() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    assert_eq!(as_client(&world, &server, &["python3", "-c", &blocks("python")]), "42");
    let example = repository("examples/http/deploy_worker.py");
    let printed =
        as_client(&world, &server, &["python3", example.to_str().unwrap(), "to be or not to be"]);
    assert_eq!(printed, "2 to\n2 be\n1 or\n1 not\nexited with 0; 4 different words");
    assert_eq!(server.ask("GET /v1/sandboxes").text().trim(), "[]");
}

#[test]
fn the_policy_on_the_page_is_accepted() {
    let world = World::new();
    for folder in ["datasets", "projects"] {
        world.mkdir(world.outside(folder));
    }
    let server = Server::with_policy(&world, &blocks("toml").replace("/srv", "ROOT"));
    let options = serde_json::json!({ "options": { "memory": "9G" } });
    assert!(server.call("POST /v1/sandboxes", options).denied().ends_with("at most 8G"));
}
