//! What a model is told after the mistakes that models make.

use super::rig::Rig;

for_each_engine!(a_tool_called_by_its_own_name_is_spelt_out, a_main_that_is_not_awaited_is_named);

fn a_tool_called_by_its_own_name_is_spelt_out(rig: Rig) {
    let message = |source| rig.error("ReferenceError", source).message;
    assert!(message("return await echo({})").ends_with("the tool is external_echo"));
    assert_eq!(message("return await other({})"), "other is not defined");
}

fn a_main_that_is_not_awaited_is_named(rig: Rig) {
    let main = "async function main() { await external_echo(); return 1 }";
    for source in [
        &format!("{main}; main()"),
        &format!("main().catch(console.error); {main}"),
        "const main = async () => 1; main();",
        "(async () => 1)()",
    ] {
        let logs = rig.run(source).logs;
        assert!(
            logs.len() == 1 && logs[0].contains("end with `return await "),
            "{source}: {logs:?}"
        );
    }
    for ending in ["return main()", "await main()", "function other() {} other()"] {
        assert_eq!(rig.run(&format!("{main}; {ending}")).logs, [""; 0], "{ending}");
    }
}
