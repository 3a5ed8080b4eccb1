//! Code Mode.

/// Makes each `fn name(rig: Rig)` a test on both engines.
macro_rules! for_each_engine {
    ($($test:ident),* $(,)?) => {
        mod quickjs {
            $(#[test] fn $test() { super::$test(super::Rig::new(belljar::code_mode::Engine::QuickJs)) })*
        }
        mod node {
            $(#[test] fn $test() { super::$test(super::Rig::new(belljar::code_mode::Engine::Node)) })*
        }
    };
}

mod advice;
mod bridge;
mod command;
mod declarations;
mod engines;
mod language;
mod large;
mod launchers;
mod limits;
mod mcp;
mod region;
mod rig;
mod servers;
mod values;
