//! What is too large for one value comes in pages, or is counted.

use serde_json::json;

use super::command::code;
use crate::support::World;

const READ_ALL: &str = "let [text, page, ends] = ['', { next_offset: 1 }, []];
    while (page.next_offset) {
        page = await external_read_file({ path: 'f', offset: page.next_offset, column: page.next_column });
        text += page.content;
        ends.push(page.next_column ?? 0);
    }";

#[test]
fn a_file_of_15_mb_is_read_in_pages_of_whole_lines() {
    let world = World::new();
    world.write("f", "\"a\",\"bcdefghijklmn\"\n".repeat(750_000));
    let source = format!("{READ_ALL} return [text.length, ends]");
    assert_eq!(code(&world, &[], &source).json(), json!([15_000_000, [0, 0]]));
}

#[test]
fn pages_and_lists_fit_a_lower_limit() {
    let world = World::new();
    world.write("f", format!("{}{}", "é\x01".repeat(2000), "a\n".repeat(2000)));
    for n in 0..100 {
        world.write(format!("many/{n}"), "");
    }
    let source = format!(
        r"{READ_ALL}
        const found = await external_grep({{ pattern: '^a' }});
        const listed = await external_list_files({{ path: 'many' }});
        return [text === 'é\x01'.repeat(2000) + 'a\n'.repeat(2000),
            found.total, found.matches[0].line, listed.total, listed.entries[0].path]"
    );
    let run = code(&world, &["--value-limit", "2K"], &source);
    assert_eq!(run.json(), json!([true, 1999, 2, 100, "many/0"]));
}
