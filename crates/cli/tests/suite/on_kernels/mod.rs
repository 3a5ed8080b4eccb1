//! The interpreter on real Jupyter kernels, which `scripts/test interpreter` installs.

mod cells;
mod contexts;
mod endings;
mod servers;

use serde_json::Value;

use crate::support::{Background, World, skip};

fn kernels() -> Option<String> {
    let folder = std::env::var("BELLJAR_TEST_KERNELS").ok();
    if folder.is_none() {
        skip("it needs Jupyter kernels: run `scripts/test interpreter`");
    }
    folder
}

impl World {
    /// With the kernels' environment first on `PATH`.
    fn with_kernels(mut self) -> Option<Self> {
        self.variables.push(("PATH".into(), format!("{}/bin:/usr/bin:/bin", kernels()?)));
        Some(self)
    }

    /// With kernels, and the sandbox `dev`.
    fn with_interpreter(self) -> Option<Self> {
        self.with_kernels().inspect(|world| world.create(&[]))
    }

    #[track_caller]
    fn cell(&self, options: &[&str], code: &str) -> Value {
        let run = self.belljar(&[&["--json", "interpreter", "run", "dev", code], options].concat());
        assert_ne!(run.status, 125, "{run:#?}");
        run.json()
    }

    /// The text of a cell's last expression.
    #[track_caller]
    fn value(&self, options: &[&str], code: &str) -> String {
        let ran = self.cell(options, code);
        assert_eq!(ran["status"], "ok", "{ran:#}");
        ran["results"][0]["text"].as_str().unwrap_or_default().to_owned()
    }

    /// A Python cell that has begun, and will not end by itself.
    fn endless_cell(&self) -> Background {
        let code = "import time; print('begun', flush=True); time.sleep(1000)";
        let mut running = self.background(&["interpreter", "run", "dev", code]);
        assert_eq!(running.line(), "begun");
        running
    }
}

#[track_caller]
fn has(value: &Value, part: &str) {
    assert!(value.as_str().is_some_and(|it| it.contains(part)), "expected {part:?} in {value}");
}

const JAVASCRIPT: &[&str] = &["-l", "javascript"];
const PLOT: &str = "import matplotlib.pyplot as plt; plt.plot([1, 4, 9]); plt.show()";
/// A PNG's signature, in base64.
const PNG: &str = "iVBORw0KGg";
