//! The pages that come from the OpenAPI document.

use serde_json::Value;

use super::table;

const ROUTES: &str = "# HTTP routes

[openapi.json](../openapi.json) has the fields of every request and answer, and
[the server's reference](server.md) has the rules that they share. A path without a leading slash is
beneath `/v1/sandboxes/{name}/`.
";

const ERRORS: &str = "# Error codes

The command line, the agent tools, the HTTP API and the libraries use the same codes. Test the code,
not the message, which may be reworded. [JSON output](output.md#errors) shows an error's fields.
";

pub fn routes(document: &Value) -> String {
    let mut rows = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.strip_prefix("/v1/sandboxes/{name}/").unwrap_or(path);
        for (method, operation) in methods.as_object().unwrap() {
            let is_socket = operation["responses"].get("101").is_some();
            let note = if is_socket { " (WebSocket)" } else { "" };
            rows.push(vec![
                operation["tags"][0].as_str().unwrap().to_owned(),
                format!("`{} {path}`{note}", method.to_uppercase()),
                operation["summary"].as_str().unwrap().to_owned(),
            ]);
        }
    }
    format!("{ROUTES}\n{}", table(&["Topic", "Route", "What it does"], &rows))
}

pub fn errors(document: &Value) -> String {
    let schema = &document["components"]["schemas"]["ErrorCode"];
    let [codes, meanings] = ["enum", "x-enum-descriptions"]
        .map(|key| schema[key].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    let row = |(code, meaning): (&str, &str)| vec![format!("`{code}`"), meaning.to_owned()];
    let rows: Vec<_> = codes.zip(meanings).map(row).collect();
    format!("{ERRORS}\n{}", table(&["Code", "Meaning"], &rows))
}
