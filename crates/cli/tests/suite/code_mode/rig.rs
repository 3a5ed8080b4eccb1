//! A sandbox and some tools, to run programs with.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use belljar::code_mode::{CodeOptions, Engine, ProgramError, Report, RunOptions};
use belljar::tools::{Tool, ToolOutput, Tools};
use belljar::{Result, Sandbox, SandboxSpec};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{PATIENCE, World};

pub struct Rig {
    pub options: CodeOptions,
    /// It starts with `echo`, which returns its arguments.
    pub tools: Tools,
    pub sandbox: Sandbox,
    runtime: Runtime,
    pub world: World,
}

impl Rig {
    pub fn new(engine: Engine) -> Self {
        Self::with(engine, SandboxSpec::new())
    }

    pub fn with(engine: Engine, spec: SandboxSpec) -> Self {
        let world = World::new();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (library, spec) = (world.library(), spec.workspace(&world.workspace));
        let sandbox = runtime.block_on(library.create("dev", spec)).unwrap();
        let options = CodeOptions::new().engine(engine).timeout(PATIENCE);
        let mut rig = Self { options, tools: Tools::new(), sandbox, runtime, world };
        rig.add("echo", |arguments| async { Ok(arguments) });
        rig
    }

    pub fn add<F>(&mut self, name: &str, work: impl Fn(Value) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        let handler = move |arguments, _| {
            let work = work(arguments);
            async { Ok(ToolOutput::new("text for a model", work.await?)) }
        };
        self.tools.add(Tool::new(name, "", json!({ "type": "object" }), handler)).unwrap();
    }

    pub fn set(&mut self, change: impl FnOnce(CodeOptions) -> CodeOptions) {
        self.options = change(self.options.clone());
    }

    pub fn try_run(&self, source: &str, options: RunOptions) -> Result<Report> {
        let code_mode = self.sandbox.code_mode()?.with_options(self.options.clone());
        self.runtime.block_on(code_mode.run(source, &self.tools, options))
    }

    #[track_caller]
    pub fn run(&self, source: &str) -> Report {
        self.try_run(source, RunOptions::new()).unwrap()
    }

    #[track_caller]
    pub fn result(&self, source: &str) -> Value {
        let report = self.run(source);
        assert!(
            report.success,
            "{source:.200}: {:?}, after {:?}",
            report.error,
            report.logs.last()
        );
        report.result
    }

    /// The program must fail with an error of this name.
    #[track_caller]
    pub fn error(&self, name: &str, source: &str) -> ProgramError {
        let report = self.run(source);
        let error = report.error.unwrap_or_else(|| panic!("{source:.200} gave {}", report.result));
        assert!(!report.success && error.name == name, "{source:.200}: {error:?}");
        error
    }
}

/// Options that note each event as JSON.
pub fn recording() -> (RunOptions, Arc<Mutex<Vec<Value>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let shared = events.clone();
    (RunOptions::new().observe(move |event| shared.lock().unwrap().push(json!(event))), events)
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A file that `npm install` has put at the top of the repository.
pub fn installed(path: &str) -> PathBuf {
    let path = repository().join("node_modules").join(path);
    assert!(path.exists(), "{} is missing: run npm install", path.display());
    path
}

/// Wherever it is installed: a world's `PATH` has only the system's folders.
pub fn node() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let mut places = std::env::split_paths(&folders).map(|folder| folder.join("node"));
    places.find(|path| path.is_file()).expect("node is not installed")
}
