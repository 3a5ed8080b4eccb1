//! What crosses between a program and its host.

use belljar::ErrorCode;
use serde_json::json;

use super::rig::Rig;

for_each_engine!(
    a_value_that_json_would_change_is_refused_by_name,
    other_values_have_a_faithful_form,
    large_values_cross_whole_in_both_directions_at_once,
    a_value_past_the_limit_is_refused,
);

fn a_value_that_json_would_change_is_refused_by_name(rig: Rig) {
    for (value, what) in [
        ("new Uint8Array([0, 255])", "a[0] is a Uint8Array"),
        ("2n ** 70n", "a[0] is the BigInt 1180591620717411303424"),
        ("new Set([1])", "a[0] is a Set"),
        ("new Map()", "a[0] is a Map"),
        ("NaN", "a[0] is NaN"),
        ("(() => { const it: any = {}; return it.me = it })()", "a[0].me is a cycle"),
        ("Promise.resolve(1)", "a[0] is a Promise"),
        ("() => 1", "a[0] is a function"),
        ("new Date(NaN)", "a[0] is an invalid Date"),
        ("new (class Secret { #it = 1 })", "a[0] is a Secret without public fields"),
    ] {
        let source = format!(
            "const value = {{ a: [{value}] }};
            await external_echo(value).catch((error) => console.log(error));
            return value"
        );
        let report = rig.run(&source);
        assert!(report.logs[0].starts_with(&format!("TypeError: arguments.{what}")), "{report:?}");
        let error = report.error.unwrap().to_string();
        assert!(error.starts_with(&format!("TypeError: result.{what}")), "{error}");
    }
    rig.error("TypeError", "return Infinity");
}

fn other_values_have_a_faithful_form(rig: Rig) {
    let source = r#"const shared = { n: 0.1 };
        return external_echo({ twice: [shared, shared], absent: undefined, holes: [undefined],
            date: new Date(0), url: new URL('http://example.com'), error: new TypeError('bad'),
            own: JSON.parse('{"__proto__": 1}'), point: new (class { x = 1 }), none: Object.create(null),
            text: 'a\0\n\u2028😀\\ud800' + '😀'.slice(1) })"#;
    let expected = json!({
        "twice": [{ "n": 0.1 }, { "n": 0.1 }], "holes": [null], "date": "1970-01-01T00:00:00.000Z",
        "url": "http://example.com/", "error": { "name": "TypeError", "message": "bad" },
        "own": { "__proto__": 1 }, "point": { "x": 1 }, "none": {},
        "text": "a\0\n\u{2028}😀\\ud800\u{fffd}",
    });
    assert_eq!(rig.result(source), expected);
}

fn large_values_cross_whole_in_both_directions_at_once(rig: Rig) {
    let source = "const text = 'é😀x'.repeat(100_000);
        const all = await Promise.all([1, 2, 3, 4, 5, 6].map(() => external_echo({ text })));
        return all.map((it) => it.text === text)";
    assert_eq!(rig.result(source), json!(vec![true; 6]));
}

fn a_value_past_the_limit_is_refused(mut rig: Rig) {
    rig.add("large", |_| async { Ok("x".repeat(2000).into()) });
    rig.set(|options| options.value_limit(1000));
    // The second is past it only when it is counted in bytes.
    let source = "const codeOf = (call) => call.then(() => 'fits', (error) => error.code);
        const texts = ['x'.repeat(2000), 'é'.repeat(600), 'x'.repeat(900)];
        const calls = [...texts.map((text) => external_echo({ text })), external_large()];
        return Promise.all(calls.map(codeOf))";
    let past = "LIMIT_EXCEEDED";
    assert_eq!(rig.result(source), json!([past, past, "fits", past]));
    for source in [
        "return 'x'.repeat(2000)",
        "return 'é'.repeat(600)",
        "let deep = []; for (let i = 0; i < 200; i++) deep = [deep]; return deep",
    ] {
        assert_eq!(rig.error("RangeError", source).code, Some(ErrorCode::LimitExceeded));
    }
}
