//! A remote repository, and short ways to use sessions of it.

use serde_json::Value;

use super::server::{Server, TOKEN};
use crate::support::{Run, World};

const AS_SOMEONE: &str = "export GIT_AUTHOR_NAME=Other GIT_AUTHOR_EMAIL=other@example.com \
    GIT_COMMITTER_NAME=Other GIT_COMMITTER_EMAIL=other@example.com";

/// A bare repository whose default branch is `trunk`.
pub struct Origin<'a> {
    world: &'a World,
    pub path: String,
    pub url: String,
}

impl<'a> Origin<'a> {
    pub fn empty(world: &'a World, name: &str) -> Self {
        let path = world.outside(&format!("remotes/acme/{name}.git"));
        world.host(&format!("git init -q --bare -b trunk {path}")).ok();
        Self { world, url: path.clone(), path }
    }

    pub fn new(world: &'a World) -> Self {
        let origin = Self::empty(world, "shop");
        origin.change("trunk", "echo one >a.txt; echo v1 >yarn.lock; echo built >.gitignore");
        origin
    }

    pub fn served_by(self, server: &Server) -> Self {
        let name = self.path.rsplit('/').next().unwrap();
        Self { url: format!("{}/acme/{name}", server.url()), ..self }
    }

    /// Has someone else commit what `script` does to `branch`, and returns the commit.
    #[track_caller]
    pub fn change(&self, branch: &str, script: &str) -> String {
        let path = &self.path;
        let whole = format!(
            "{AS_SOMEONE}; cd $(mktemp -d -p .); git clone -q {path} . 2>/dev/null
             git switch -q {branch} 2>/dev/null || git switch -q -c {branch}
             {script}
             git add -A; git commit -q --allow-empty -m change; git push -q --tags origin HEAD
             git rev-parse HEAD"
        );
        self.world.host(&whole).ok()
    }

    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        self.world.host(&format!("{AS_SOMEONE}; git -C {} {words}", self.path)).ok()
    }

    /// Starts the session `dev`.
    pub fn start(&self, options: &[&str]) -> Run {
        self.start_as("dev", options)
    }

    pub fn start_as(&self, name: &str, options: &[&str]) -> Run {
        self.world.belljar(&self.start_words(name, options))
    }

    pub fn start_words<'b>(&'b self, name: &'b str, options: &[&'b str]) -> Vec<&'b str> {
        let mut words = vec!["session", "start", name, "--json", "--repo", &self.url];
        words.extend(["--provider", self.world.provider]);
        if self.url.starts_with("http") && !options.contains(&"--token-env") {
            words.extend(["--token-env", "GIT_TOKEN"]);
        }
        [&words, options].concat()
    }
}

/// A world whose `GIT_TOKEN` the server takes.
pub fn served(mut world: World) -> (World, Server) {
    world.variables.push(("GIT_TOKEN".into(), TOKEN.into()));
    let server = Server::start(world.mkdir(world.outside("remotes")));
    (world, server)
}

pub trait Sessions {
    /// `belljar session ACTION dev --json`
    fn session(&self, action: &str, options: &[&str]) -> Run;
    /// Shell text, in any sandbox.
    fn inside(&self, name: &str, script: &str) -> Run;
    /// Runs shell text in `dev`, commits what it did, and returns the commit.
    fn commit(&self, script: &str) -> String;
    fn sandboxes(&self) -> Vec<String>;
}

impl Sessions for World {
    fn session(&self, action: &str, options: &[&str]) -> Run {
        self.belljar(&[&["session", action, "dev", "--json"], options].concat())
    }

    fn inside(&self, name: &str, script: &str) -> Run {
        self.belljar(&["exec", name, "--", "sh", "-ec", script])
    }

    #[track_caller]
    fn commit(&self, script: &str) -> String {
        self.sh(script).ok();
        text(&self.session("commit", &["-m", "Work"]).value()["commit"])
    }

    fn sandboxes(&self) -> Vec<String> {
        let listed = self.belljar(&["ls", "--json"]).value();
        listed.as_array().unwrap().iter().map(|info| text(&info["name"])).collect()
    }
}

pub trait Answer {
    /// The JSON of a command that succeeded.
    fn value(&self) -> Value;
    /// It must have failed with `code`, and have `part` in its message or hint.
    fn refused(&self, code: &str, part: &str);
}

impl Answer for Run {
    #[track_caller]
    fn value(&self) -> Value {
        self.ok();
        self.json()
    }

    #[track_caller]
    fn refused(&self, code: &str, part: &str) {
        let error = self.error(code);
        assert!(format!("{} {}", error["message"], error["hint"]).contains(part), "{error}");
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}
