//! Code Mode's engine: TypeScript in, tool calls out.
//!
//! A program speaks to its host in lines of JSON, which `js/runtime.js` describes. That file runs
//! on both engines. Hostile source can overflow the compiler's stack and a program can run for
//! ever, so use this crate only in a process that may die.

mod collation;
mod compile;
mod fence;
mod natives;
mod quickjs;
mod unawaited;

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

pub use self::compile::{Program, SyntaxError};

/// The stack that the process must be able to grow to.
pub const STACK_BYTES: usize = 8 << 20;

const RUNTIME: &str = include_str!("js/runtime.js");
const FORMAT: &str = include_str!("js/format.js");
const VALUES: &str = include_str!("js/values.js");
const NODE: &str = include_str!("js/node.js");

/// A program's tools and limits.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup<'a> {
    /// The global functions that call the host.
    pub functions: &'a [String],
    pub memory_bytes: usize,
    pub value_bytes: usize,
    pub log_bytes: usize,
    pub open_calls: usize,
    pub region: Region,
}

/// Where in the world a program takes itself to be.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Region {
    /// The default locale, as `LANG` spells it.
    pub language: String,
    /// The time zone, if this process could not be given it.
    pub unknown_zone: Option<String>,
}

/// A byte stream to whoever runs the tools.
pub trait Host {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Appends the next bytes, or none if `patience` runs out first. The stream's end is an error.
    fn receive(&mut self, into: &mut Vec<u8>, patience: Option<Duration>) -> io::Result<()>;
}

impl Program {
    /// Runs it in QuickJS until it has told `host` its result. The engine's memory is not freed.
    pub fn run(&self, setup: &Setup<'_>, host: impl Host + 'static) -> io::Result<()> {
        quickjs::run(self.job(setup), setup.memory_bytes, host)
    }

    /// A script that runs it in Node, reading from descriptor 3 and writing to descriptor 4.
    pub fn bundle_for_node(&self, setup: &Setup<'_>) -> String {
        let job = self.job(setup);
        format!("({NODE})({RUNTIME}, {{ format: {FORMAT}, values: {VALUES} }}, {job})")
    }

    fn job(&self, setup: &Setup<'_>) -> String {
        let Self { javascript, origins, advice } = self;
        json!({ "javascript": javascript, "origins": origins, "advice": advice, "setup": setup })
            .to_string()
    }
}
