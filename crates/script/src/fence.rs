//! Models often send code in a Markdown fence.

/// The code in the fence that `source` starts with, else all of it. Lines keep their numbers.
pub fn unfenced(source: &str) -> String {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let text = source.trim_start();
    let Some(mark) = ['`', '~'].into_iter().find(|mark| text.starts_with(*mark)) else {
        return source;
    };
    let (fence, rest) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    if fence.len() < 3 {
        return source;
    }
    // The first line names the language, unless it is the only one.
    let body = rest.trim_end().find('\n').map_or(rest, |end| &rest[end..]);
    let code = body.rfind(fence).map_or(body, |end| body[..end].trim_end_matches(mark));
    format!("{}{code}", &source[..source.len() - text.len()])
}

#[cfg(test)]
mod tests {
    use super::unfenced;

    #[test]
    fn a_fence_goes_and_lines_keep_their_numbers() {
        assert_eq!(unfenced("\n```ts\r\nreturn 1\r\n```\r\n"), "\n\nreturn 1\n");
        assert_eq!(unfenced("\u{feff}~~~\nreturn 1\n~~~~\nThat is all."), "\nreturn 1\n");
        assert_eq!(unfenced("```typescript\nreturn 1"), "\nreturn 1");
        assert_eq!(unfenced("```return 1```\n"), "return 1");
    }

    #[test]
    fn backticks_in_the_code_stay() {
        assert_eq!(unfenced("```\nreturn '```'\n```"), "\nreturn '```'\n");
        assert_eq!(unfenced("`a`.length"), "`a`.length");
        assert_eq!(unfenced("return '```'"), "return '```'");
    }
}
