//! What a program can say, and how its errors are reported.

use serde_json::json;

use super::rig::Rig;

for_each_engine!(
    types_are_removed_and_enums_run,
    an_error_has_its_line_in_the_source,
    a_syntax_error_has_its_line,
    an_unhandled_rejection_is_the_error,
    a_rejection_that_is_handled_later_is_none,
    timers_fire_in_order,
    the_console_shows_values_faithfully,
    text_is_encoded_and_decoded,
    urls_are_parsed_and_changed,
    structured_clone_copies_deeply,
    programs_share_nothing,
);

fn types_are_removed_and_enums_run(rig: Rig) {
    let source = "
        import type { Absent } from 'nowhere';
        interface Point { x: number }
        enum Colour { Red, Green = Red + 2 }
        const enum Size { Big = 'big' }
        namespace Shapes { export const sides = 3 }
        class Box<T> { constructor(private readonly item: T) {} get(): T { return this.item } }
        const point = { x: await Promise.resolve(<number>1) } satisfies Point;
        return [Colour.Green, Colour[0], Size.Big, Shapes.sides, new Box(point!.x as number).get()]
        // A comment at the very end";
    assert_eq!(rig.result(source), json!([2, "Red", "big", 3, 1]));
    assert_eq!(rig.result("```typescript\r\nreturn `a\r\nb`\r\n```"), "a\nb");
    let lookalikes = "class A { let = 1 }\nreturn `\nconst a${new A().let}\nlet b`";
    assert_eq!(rig.result(lookalikes), "\nconst a1\nlet b");
    assert_eq!(rig.result(""), json!(null));
}

fn an_error_has_its_line_in_the_source(rig: Rig) {
    let error = rig.error("Error", "enum A { B, C, D }\n\nthrow new Error('boom')");
    assert_eq!((error.message.as_str(), error.line), ("boom", Some(3)));
    for (name, source, line) in [
        ("TypeError", "type A = {\n  b: 1\n}\nfunction f(a: any) {\n  return a.b.c\n}\nf({})", 5),
        ("TypeError", "const a: any = {}, all = [\n  1,\n  a.b.c,\n]", 3),
        ("TypeError", "const a: any = null\nconsole.log()\nconst { b } = a", 3),
        ("ReferenceError", "```ts\nawait external_echo()\nmissing()\n```", 3),
        (
            "RangeError",
            "await new Promise(() => setTimeout(() => {\n  throw new RangeError()\n}))",
            2,
        ),
        ("SyntaxError", "\nJSON.parse('{')", 2),
        ("Own", "class Own extends Error { name = 'Own' }\n\nthrow new Own('a\\nb')", 3),
    ] {
        assert_eq!(rig.error(name, source).line, Some(line), "{source}");
    }
    assert_eq!(rig.error("Error", "throw 'text'").message, "text");
    assert_eq!(rig.error("Error", "throw null").message, "null");
}

fn a_syntax_error_has_its_line(rig: Rig) {
    assert_eq!(rig.error("SyntaxError", "const é = 1\n\nconst = 2").line, Some(3));
    assert_eq!(rig.error("SyntaxError", "let a\nlet a").line, Some(2));
    assert_eq!(rig.error("SyntaxError", "if (true) {\n  return 1\n").line, Some(2));
    let error = rig.error("SyntaxError", "\nimport fs from 'node:fs'\nreturn fs");
    assert!(error.line == Some(2) && error.message.contains("cannot import"), "{error}");
}

fn an_unhandled_rejection_is_the_error(rig: Rig) {
    let error = rig.error("TypeError", "\nPromise.reject(new TypeError('lost'))\nreturn 1");
    assert_eq!((error.message.as_str(), error.line), ("lost", Some(2)));
    rig.error("TypeError", "Promise.reject(new TypeError()); await new Promise(() => {})");
    rig.error("TypeError", "queueMicrotask(() => null.a); await external_echo(); return 1");
}

fn a_rejection_that_is_handled_later_is_none(rig: Rig) {
    let source = "const early = Promise.reject(new Error('early')); await external_echo();
        try { await early } catch (error) { return error.message }";
    assert_eq!(rig.result(source), "early");
}

fn timers_fire_in_order(rig: Rig) {
    let source = "const seen = [];
        clearTimeout(setTimeout(() => seen.push('cleared')));
        setTimeout(() => seen.push('never'), 1e9);
        setTimeout((word) => seen.push(word), 0, 'first');
        await new Promise((done) => setTimeout(done, 20));
        await new Promise((done) => {
            const id = setInterval(() => seen.push('tick') == 3 && done(clearInterval(id)), 1);
        });
        await new Promise((done) => setTimeout(done, 10));
        return seen";
    assert_eq!(rig.result(source), json!(["first", "tick", "tick"]));
}

fn the_console_shows_values_faithfully(rig: Rig) {
    let source = "const loop: any = { a: [1, 'b'] }; loop.self = loop;
        console.log('text', 1, undefined, loop);
        console.error(new Set([1]), new Map([['a', 2n]]), new Uint8Array([0, 255]), NaN);
        console.warn('%s has %d%%', 'it', 5, new TypeError('bad'));
        console.info('😀'.slice(0, 1))";
    let expected = [
        r#"text 1 undefined {"a":[1,"b"],"self":[Circular]}"#,
        r#"Set [1] Map [["a",2n]] Uint8Array [0,255] NaN"#,
        "it has 5% TypeError: bad",
        "\u{fffd}",
    ];
    assert_eq!(rig.run(source).logs, expected);
}

fn text_is_encoded_and_decoded(rig: Rig) {
    let source = r"const bytes = new TextEncoder().encode('\ufeffé😀');
        const stream = new TextDecoder();
        const pieces = Array.from(bytes, (byte) => stream.decode(Uint8Array.of(byte), { stream: true }));
        let refusal;
        try { new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(255)) }
        catch (error) { refusal = error.name }
        return [bytes.length, new TextDecoder().decode(bytes.subarray(5)), pieces.join(''), refusal,
            new TextDecoder().decode(Uint8Array.of(97, 255).buffer),
            new TextEncoder().encodeInto('aé😀', new Uint8Array(5)), btoa('\xff!'), atob('aGk=')]";
    let written = json!({ "read": 2, "written": 3 });
    let expected = json!([9, "😀", "é😀", "TypeError", "a\u{fffd}", written, "/yE=", "hi"]);
    assert_eq!(rig.result(source), expected);
    let source = "const decode = (label, ...bytes) => new TextDecoder(label).decode(Uint8Array.from(bytes));
        return [decode('latin1', 0xe9), decode('UTF-16', 0xff, 0xfe, 0xac, 0x20), decode('sjis', 0x82, 0xa0)]";
    assert_eq!(rig.result(source), json!(["é", "€", "あ"]));
    rig.error("RangeError", "new TextDecoder('runes')");
}

fn urls_are_parsed_and_changed(rig: Rig) {
    let source =
        "const url = new URL('../b c?x=1&x=%C3%A9#top', 'HTTPS://user@Example.com:443/a/z/');
        const before = [url.href, url.origin, url.pathname, url.searchParams.getAll('x')];
        url.searchParams.set('x', 'a b&');
        url.port = '8080';
        url.searchParams.append('y', '2');
        const after = String(url);
        url.search = '?q=1';
        return [before, after, [...url.searchParams], URL.canParse('nothing'),
            String(new URLSearchParams({ a: '1', b: 'é' }))]";
    let href = "https://user@example.com/a/b%20c?x=1&x=%C3%A9#top";
    let before = json!([href, "https://example.com", "/a/b%20c", ["1", "é"]]);
    let after = "https://user@example.com:8080/a/b%20c?x=a+b%26&y=2#top";
    assert_eq!(rig.result(source), json!([before, after, [["q", "1"]], false, "a=1&b=%C3%A9"]));
    let source = "const query = new URLSearchParams('a=1'), seen = [];
        for (const name of query.keys()) if (seen.push(name) === 1) query.append('b', '2');
        return seen";
    assert_eq!(rig.result(source), json!(["a", "b"]));
    assert_eq!(rig.error("TypeError", "\nnew URL('nothing')").line, Some(2));
}

fn structured_clone_copies_deeply(rig: Rig) {
    let source = "const one: any = { when: new Date(0), map: new Map([[1, new Set([2])]]),
            bytes: Uint8Array.of(7), error: new RangeError('far') };
        one.self = one;
        const two = structuredClone(one);
        one.bytes[0] = 0; one.map.get(1).clear();
        return [two.self === two, two.when, [...two.map.get(1)], two.bytes[0],
            two.error instanceof RangeError]";
    assert_eq!(rig.result(source), json!([true, "1970-01-01T00:00:00.000Z", [2], 7, true]));
    rig.error("DataCloneError", "structuredClone({ work() {} })");
}

fn programs_share_nothing(rig: Rig) {
    assert_eq!(rig.result("globalThis.left = 1; return typeof left"), "number");
    assert_eq!(rig.result("return typeof left"), "undefined");
}
