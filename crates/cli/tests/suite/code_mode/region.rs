//! What depends on a locale or a time zone: QuickJS gives Node's answer, or sends the program there.

use belljar::SandboxSpec;
use belljar::code_mode::Engine;
use serde_json::{Value, json};

use super::rig::Rig;

const REFUSED: &str = "refused";

fn rig(language: &str, zone: &str) -> Rig {
    Rig::with(Engine::QuickJs, SandboxSpec::new().env("LC_ALL", language).env("TZ", zone))
}

/// Each of `answered` must give what Node gives, and each of `refused` an error that names Node.
#[track_caller]
fn compare(mut rig: Rig, answered: &[&str], refused: &[&str]) {
    let program = |expressions: &[&str]| {
        let works: Vec<_> = expressions.iter().map(|it| format!("() => {it}")).collect();
        format!(
            "return [{}].map((work) => {{ try {{ return work() }} catch (error) {{
                if (error.message.includes('node engine')) return '{REFUSED}'; throw error }} }})",
            works.join(",\n")
        )
    };
    assert_eq!(rig.result(&program(refused)), json!(vec![REFUSED; refused.len()]));
    let own = rig.result(&program(answered));
    rig.set(|options| options.engine(Engine::Node));
    let nodes: Value = rig.result(&program(answered));
    for (index, expression) in answered.iter().enumerate() {
        assert_eq!(own[index], nodes[index], "{expression}");
    }
}

#[test]
fn numbers_are_written_as_on_node_or_refused() {
    let answered = [
        "[0, -0, 1, -1.5, 999.9995, 1.005, 0.000049, -0.0001, 1234567.891, 1e21, 1.5e-7, 12345n]
            .flatMap((n) => [undefined, { style: 'currency', currency: 'USD' }, { style: 'percent' },
                { style: 'currency', currency: 'EUR', maximumFractionDigits: 0 },
                { style: 'percent', minimumFractionDigits: 1 }, { minimumFractionDigits: 5 },
                { maximumFractionDigits: 2, useGrouping: false }, { maximumFractionDigits: 20 },
            ].map((options) => n.toLocaleString('en-US', options)))",
        "(1234.5).toLocaleString()",
    ];
    let refused = [
        "(1234.5).toLocaleString('de-DE')",
        "(1234.5).toLocaleString('en-US', { notation: 'compact' })",
        "(1).toLocaleString('en-US', { style: 'currency', currency: 'JPY' })",
        "[1234].toLocaleString()",
        "Uint16Array.of(1234).toLocaleString()",
        "new Intl.NumberFormat()",
    ];
    compare(rig("C.UTF-8", "UTC"), &answered, &refused);
}

#[test]
fn text_is_ordered_as_on_node_or_refused() {
    let answered = [
        "['b', 'a', 'C'].sort((a, b) => a.localeCompare(b))",
        "Array.from({ length: 95 }, (_, n) => String.fromCharCode(32 + n)).concat('\\t', '\\n', '\\r')
            .sort((a, b) => a.localeCompare(b))",
        "[undefined, { numeric: true }, { sensitivity: 'base' }, { numeric: true, sensitivity: 'case' }]
            .map((options) => {
                const words = ['', 'a', 'A', 'aB', 'Ab', 'a b', 'a-b', 'a2', 'A02', 'a10', 'a0', 'a00', '1.10', '1.9'];
                return words.map((a) => words.map((b) => a.localeCompare(b, 'en', options)).join());
            })",
        "['I'.toLocaleLowerCase(), 'iß'.toLocaleUpperCase('en-GB')]",
    ];
    let refused = [
        "'ä'.localeCompare('z')",
        "'ch'.localeCompare('d', 'cs')",
        "'a'.localeCompare('A', 'en', { caseFirst: 'upper' })",
        "'I'.toLocaleLowerCase('tr')",
    ];
    compare(rig("en_US.UTF-8", "UTC"), &answered, &refused);
}

#[test]
fn the_sandboxs_own_locale_is_not_taken_for_english() {
    let refused = ["(1234.5).toLocaleString()", "'a'.localeCompare('b')"];
    compare(rig("de_DE.UTF-8", "UTC"), &["(1234.5).toLocaleString('en-US')"], &refused);
}

#[test]
fn dates_are_in_the_sandboxs_time_zone_or_refused() {
    let local =
        ["new Date(0).getHours()", "+new Date(2024, 6, 1)", "Date.parse('2024-01-01T00:00')"];
    let universal = ["new Date('2024-01-01T10:00+02:00').toISOString()", "new Date(0).getUTCDay()"];
    let worded = [
        "new Date(0).toLocaleDateString()",
        "new Date(0).toLocaleTimeString()",
        "new Date(0).toLocaleString('en-US', { timeZone: 'Asia/Tokyo' })",
    ];
    compare(rig("C", "UTC"), &[&local[..], &["`${new Date(0)}`"]].concat(), &worded);
    compare(rig("C", "Mars/Olympus"), &universal, &local);
    if !std::path::Path::new("/usr/share/zoneinfo/America/New_York").exists() {
        return crate::support::skip("it needs the system's time zones");
    }
    compare(rig("C", "America/New_York"), &local, &worded);
}
