//! What cells give.

use serde_json::json;

use super::{JAVASCRIPT, PLOT, PNG, has};
use crate::support::{Run, World};

for_each_user!(both_languages_keep_state_and_report_errors);
on_provider!(local, (both_languages_keep_state_and_report_errors));
on_provider!(command, (both_languages_keep_state_and_report_errors));

fn both_languages_keep_state_and_report_errors(world: World) {
    let Some(world) = world.with_interpreter() else { return };
    let first = world.cell(&[], "import sys; x = 6; print('é'); print('no', file=sys.stderr)");
    assert_eq!([&first["stdout"], &first["stderr"]], ["é\n", "no\n"]);
    assert_eq!((&first["fresh"], &first["execution_count"]), (&json!(true), &json!(1)));
    let failed = world.cell(&[], "def f():\n    raise ValueError(x)\nf()");
    assert_eq!([&failed["status"], &failed["error"]["name"]], ["error", "ValueError"]);
    assert_eq!((&failed["fresh"], &failed["error"]["value"]), (&json!(false), &json!("6")));
    has(&failed["error"]["traceback"], "raise ValueError(x)");
    assert_eq!(world.value(&[], "x * 7"), "42");

    let first = world.cell(JAVASCRIPT, "const x: number = await 5; console.log('hi')");
    assert_eq!(first["stdout"], "hi\n");
    let raw = "console.log(1); process.stdout.write('2'); console.log(3)";
    assert_eq!(world.cell(JAVASCRIPT, raw)["stdout"], "1\n23\n");
    let failed = world.cell(JAVASCRIPT, "throw new TypeError('no')");
    has(&failed["error"]["traceback"], "TypeError: no\n    at ");
    assert_eq!(world.cell(JAVASCRIPT, "const = (")["error"]["name"], "SyntaxError");
    assert_eq!(world.value(JAVASCRIPT, "x * 7"), "35");
}

#[test]
fn a_plot_is_a_png_and_a_table_is_html_and_data() {
    let Some(world) = World::new().with_interpreter() else { return };
    let table = "import pandas; pandas.DataFrame({'a': [1, 2], 'b': [0.5, None]})";
    let ran = world.cell(&[], &format!("{PLOT}\n{table}"));
    let [plot, table] = &ran["results"].as_array().unwrap()[..] else { panic!("{ran:#}") };
    assert!(plot["png"].as_str().unwrap().starts_with(PNG));
    assert_eq!([&plot["is_main_result"], &table["is_main_result"]], [false, true]);
    has(&table["html"], "<table");
    assert_eq!(table["data"], json!({ "a": [1, 2], "b": [0.5, null] }));

    world.write("out/image-1.png", "mine");
    world.belljar(&["interpreter", "run", "dev", "--images", "out", PLOT]).ok();
    assert_eq!(world.read("out/image-1.png"), "mine");
    assert!(
        std::fs::read(world.workspace.join("out/image-2.png")).unwrap().starts_with(b"\x89PNG")
    );
}

#[test]
fn a_tables_data_is_whole_or_absent() {
    let Some(world) = World::new().with_interpreter() else { return };
    world.cell(&[], "import pandas; sales = pandas.DataFrame({'k': [7, 7, 8], 'v': [1, 2, 4]})");
    for (table, data) in [
        ("sales.groupby('k').sum()", json!({ "k": [7, 8], "v": [3, 4] })),
        ("sales.agg(['max'])", json!({ "index": ["max"], "k": [8], "v": [4] })),
        ("sales[sales.v > 2]", json!({ "k": [8], "v": [4] })),
        ("sales.groupby('k').agg({'k': 'count'})", json!(null)),
        ("sales[['v', 'v']]", json!(null)),
        ("sales.set_axis([1, '1'], axis=1)", json!(null)),
    ] {
        let ran = world.cell(&[], table);
        has(&ran["results"][0]["html"], "<table");
        assert_eq!([&ran["results"][0]["data"], &ran["error"]], [&data, &json!(null)], "{table}");
    }
}

#[test]
fn a_lone_surrogate_costs_no_other_output() {
    let Some(world) = World::new().with_interpreter() else { return };
    let ran = world.cell(&[], r"print('a'); print('\ud83d'); print('b')");
    assert_eq!(ran["stdout"], "a\n?\nb\n");
}

#[test]
fn a_cells_variables_are_its_own_and_stay_text() {
    let Some(world) = World::new().with_kernels() else { return };
    world.create(&["--env", "OLD=before"]);
    let odd = "'''\"\\\n`${1}😀";
    for (language, show) in [
        ("python", "import os; print(os.getenv('OLD'), os.getenv('NEW', 'unset'))"),
        ("javascript", "console.log(process.env.OLD, process.env.NEW ?? 'unset')"),
    ] {
        let lent = world.cell(&["-l", language, "-e", "OLD=x", "-e", &format!("NEW={odd}")], show);
        assert_eq!(lent["stdout"], format!("x {odd}\n"));
        let next = world.cell(&["-l", language], show);
        assert_eq!(
            (&next["stdout"], &next["execution_count"]),
            (&json!("before unset\n"), &json!(2))
        );
    }
}

#[test]
fn output_is_bounded_when_kept_and_whole_when_streamed() {
    let Some(world) = World::new().with_interpreter() else { return };
    let flood = "for _ in range(3000): print('x' * 999, flush=True)";
    assert_eq!(world.belljar(&["interpreter", "run", "dev", flood]).stdout.len(), 3_000_000);
    let kept = world.cell(&[], flood);
    assert_eq!(kept["stdout"].as_str().unwrap().len(), 1 << 20);
    assert_eq!(kept["stdout_dropped_bytes"], 3_000_000 - (1 << 20));

    let many = world.cell(&[], "for n in range(1100): display(n)\n'last'");
    assert_eq!(
        (&many["results"][999]["text"], &many["dropped_results"]),
        (&json!("'last'"), &json!(101))
    );
    let large =
        world.cell(&[], "display({'text/html': 'x' * 17_000_000, 'text/plain': 'a'}, raw=True)");
    assert_eq!(large["results"], json!([{ "is_main_result": false, "text": "a" }]));
    has(&large["stderr"], "without its html");
    assert_eq!(
        world.cell(&[], "raise ValueError('x' * 20_000_000)")["error"]["name"],
        "ValueError"
    );
}

#[test]
fn a_javascript_cell_ends_only_after_all_of_its_output() {
    let Some(world) = World::new().with_interpreter() else { return };
    let code = "for (let n = 0; n < 500; n++) console.log('x'.repeat(999)); 'last'";
    for _ in 0..3 {
        let ran = world.cell(JAVASCRIPT, code);
        assert_eq!(ran["stdout"].as_str().unwrap().len(), 500_000);
        has(&ran["results"][0]["text"], "last");
    }
}

#[test]
fn a_file_on_stdin_runs_however_it_was_saved() {
    let Some(world) = World::new().with_interpreter() else { return };
    let windows = "\u{feff}if True:\r\n    print('é')\r\n";
    for file in
        [windows.into(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()]
    {
        assert_eq!(
            Run::with_input(&mut world.command(&["interpreter", "run", "dev"]), &file).ok(),
            "é"
        );
    }
}
