//! The interpreter over HTTP and MCP.

use serde_json::json;

use super::{PLOT, PNG};
use crate::http::client::Server;
use crate::support::World;
use crate::tools::client::{Client, assert_has};

#[test]
fn output_is_streamed_and_state_outlives_the_client_and_the_server() {
    let Some(world) = World::new().with_kernels() else { return };
    let server = Server::with_dev(&world);
    let made = server.call("POST interpreter/contexts", json!({})).ok();
    let cell = |code: &str| json!({ "code": code, "context": made["id"] });
    let endless = "x = 42; import time; print('begun', end='', flush=True); time.sleep(1000)";
    let mut stream = server.call("POST interpreter/stream", cell(endless));
    assert_eq!(stream.line(), Some(json!({ "type": "stdout", "text": "begun" })));
    drop(stream);
    assert_eq!(server.call("POST interpreter/run", cell("x")).ok()["results"][0]["text"], "42");
    drop(server);

    let server = Server::start(&world, &[]);
    assert_eq!(server.ask("GET interpreter/contexts").ok()["contexts"], json!([made]));
    let code = "display({'application/json': {'x': x}}, raw=True); 1 / 0";
    let lines = server.call("POST interpreter/stream", cell(code)).lines();
    assert_eq!(lines[0], json!({ "type": "result", "is_main_result": false, "json": { "x": 42 } }));
    assert_eq!([&lines[1]["type"], &lines[1]["name"]], ["exception", "ZeroDivisionError"]);
    assert_eq!([&lines[2]["type"], &lines[2]["status"]], ["ended", "error"]);

    let context = format!("interpreter/contexts/{}", made["id"].as_str().unwrap());
    assert_eq!(server.ask(&format!("POST {context}/interrupt")).status, 204);
    assert_eq!(server.ask(&format!("DELETE {context}")).status, 204);
    server.call("POST interpreter/run", cell("x")).error(404, "NOT_FOUND");
}

#[test]
fn a_model_sees_a_plot_as_an_image_and_no_false_one() {
    let Some(world) = World::new().with_kernels() else { return };
    let mut client = Client::start(&world, &[]);
    let plotted = client.call("run_cell", json!({ "code": format!("x = 42\n{PLOT}") }));
    let image = &plotted.whole["content"][1];
    assert_eq!([&image["type"], &image["mimeType"]], ["image", "image/png"]);
    assert!(image["data"].as_str().unwrap().starts_with(PNG));
    assert_has(&plotted.text, "[image 1]");

    let code = "display({'image/png': 'AAAA'}, raw=True); x";
    let forged = client.call("run_cell", json!({ "code": code }));
    assert_eq!(forged.whole["content"].as_array().unwrap().len(), 1);
    assert_eq!(forged.text, "[not shown: it is not image/png]\n42\nok");

    let restarted = client.call("run_cell", json!({ "code": "x", "restart": true }));
    assert_has(&restarted.text, "NameError");
    assert_has(&restarted.text, "failed; this was the first cell of a new kernel");
}
