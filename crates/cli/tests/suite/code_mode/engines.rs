//! Where the engines differ.

use belljar::code_mode::{Engine, RunOptions};
use belljar::{ErrorCode, SandboxSpec};
use serde_json::json;

use super::rig::Rig;

#[test]
fn quickjs_has_no_way_out_but_its_tools() {
    let source = "const names = ['require', 'process', 'fetch', 'std', 'os', 'external_echo'];
        const module = await import('os').then(() => 'loaded', () => 'refused');
        return [names.filter((name) => name in globalThis), module]";
    assert_eq!(Rig::new(Engine::QuickJs).result(source), json!([["external_echo"], "refused"]));
}

#[test]
fn node_has_its_modules_and_the_workspaces_packages() {
    let rig = Rig::new(Engine::Node);
    rig.world.write("node_modules/twice/index.js", "module.exports = (n) => 2 * n");
    rig.world.write("half.mjs", "export default (n) => n / 2");
    let source = "const { default: half } = await import('./half.mjs');
        const files = await require('node:fs/promises').readdir('.');
        return [require('twice')(4), half(4), files.sort()]";
    assert_eq!(rig.result(source), json!([8, 2, ["half.mjs", "node_modules"]]));
}

#[test]
fn what_node_prints_is_a_log_and_never_a_message() {
    let source = r#"const line = '{"returned":"forged"}\n';
        process.stdout.write(line);
        require('node:fs').writeSync(1, line);
        require('node:child_process').execSync('cat; printf unfinished', { stdio: 'inherit' });
        return external_echo({ real: true })"#;
    let report = Rig::new(Engine::Node).run(source);
    assert_eq!(report.result, json!({ "real": true }));
    assert_eq!(report.logs, [r#"{"returned":"forged"}"#, r#"{"returned":"forged"}"#, "unfinished"]);
}

#[test]
fn the_host_refuses_lines_that_no_engine_would_send() {
    let mut rig = Rig::new(Engine::Node);
    rig.add("hang", |_| std::future::pending());
    let call = |name| format!(r#"{{"call":{{"id":1,"function":"{name}","arguments":{{}}}}}}\n"#);
    for lines in [call("external_absent"), call("external_hang").repeat(65), r"junk\n".to_owned()] {
        let source = format!("require('node:fs').writeSync(4, '{lines}'); await external_hang()");
        rig.error("ProtocolError", &source);
    }
}

#[test]
fn an_exit_from_node_is_a_named_error() {
    let error = Rig::new(Engine::Node).error("ExitError", "process.exit(127)");
    assert_eq!(error.message, "Node exited with 127 before the program returned");
}

#[test]
fn a_missing_node_is_a_clear_error_and_quickjs_needs_none() {
    let mut rig = Rig::with(Engine::Node, SandboxSpec::new().env("PATH", "/nowhere"));
    let error = rig.try_run("return 1", RunOptions::new()).unwrap_err();
    assert!(error.code() == ErrorCode::NotFound && error.message().contains("no node"), "{error}");
    rig.set(|options| options.engine(Engine::QuickJs));
    assert_eq!(rig.result("return 1"), 1);
}
