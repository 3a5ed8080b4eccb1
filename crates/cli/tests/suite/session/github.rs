//! A mock of "List pull requests" and "Create a pull request" in GitHub's REST API.

use std::collections::VecDeque;
use std::path::Path;

use serde_json::{Value, json};

use super::server::{Request, TOKEN};

#[derive(Default)]
pub struct GitHub {
    pub pulls: Vec<Value>,
    /// How many more lists come back empty, as when a pull request is opened just after one.
    pub stale_lists: usize,
    /// What the next requests to create get in place of their answers.
    pub mishaps: VecDeque<Mishap>,
}

pub enum Mishap {
    /// With this status and these lines of headers.
    RateLimit(u16, String),
    /// The gateway fails, and says so before or after the pull request is made.
    Gateway { is_made: bool },
}

impl GitHub {
    pub fn reply(&mut self, request: &Request, repositories: &Path) -> (u16, String, Value) {
        match (request.method == "POST").then(|| self.mishaps.pop_front()).flatten() {
            Some(Mishap::RateLimit(status, headers)) => {
                (status, headers, json!({ "message": "API rate limit exceeded" }))
            }
            Some(Mishap::Gateway { is_made }) => {
                is_made.then(|| self.answer(request, repositories));
                (502, String::new(), json!({ "message": "Server Error" }))
            }
            None => {
                let (status, reply) = self.answer(request, repositories);
                (status, String::new(), reply)
            }
        }
    }

    fn answer(&mut self, request: &Request, repositories: &Path) -> (u16, Value) {
        if request.header("user-agent").is_empty() {
            return (403, json!({ "message": "Request forbidden by administrative rules." }));
        }
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return (401, json!({ "message": "Bad credentials" }));
        }
        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/api/v3/repos/acme/shop/pulls") => (200, self.list(&request.query)),
            ("POST", "/api/v3/repos/acme/shop/pulls") => {
                let fields = serde_json::from_slice(&request.body).unwrap();
                self.create(&fields, &repositories.join("acme/shop.git"))
            }
            _ => (404, json!({ "message": "Not Found" })),
        }
    }

    fn list(&mut self, query: &str) -> Value {
        if self.stale_lists > 0 {
            self.stale_lists -= 1;
            return json!([]);
        }
        let head = query.split('&').find_map(|pair| pair.strip_prefix("head="));
        let head = head.map(|label| label.replace("%3A", ":").replace("%2F", "/"));
        let is_wanted =
            |pull: &&Value| head.as_ref().is_none_or(|it| pull["head"]["label"] == **it);
        self.pulls.iter().filter(is_wanted).cloned().collect()
    }

    fn create(&mut self, fields: &Value, repository: &Path) -> (u16, Value) {
        let invalid = |error| (422, json!({ "message": "Validation Failed", "errors": [error] }));
        let custom = |message: String| {
            invalid(json!({ "resource": "PullRequest", "code": "custom", "message": message }))
        };
        let [head, base] = ["head", "base"].map(|field| fields[field].as_str().unwrap());
        let tip = |branch| std::fs::read(repository.join("refs/heads").join(branch)).ok();
        for (field, branch) in [("head", head), ("base", base)] {
            if tip(branch).is_none() {
                return invalid(
                    json!({ "resource": "PullRequest", "field": field, "code": "invalid" }),
                );
            }
        }
        if tip(head) == tip(base) {
            return custom(format!("No commits between {base} and {head}"));
        }
        if self.pulls.iter().any(|pull| pull["head"]["ref"] == head) {
            return custom(format!("A pull request already exists for acme:{head}."));
        }
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "number": number,
            "html_url": format!("https://example.com/acme/shop/pull/{number}"),
            "state": "open",
            "title": fields["title"],
            "body": fields["body"],
            "draft": fields["draft"],
            "head": { "ref": head, "label": format!("acme:{head}") },
            "base": { "ref": base },
        }));
        (201, self.pulls[number - 1].clone())
    }
}
