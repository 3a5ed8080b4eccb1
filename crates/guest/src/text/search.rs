//! Finds the lines that match a pattern.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use belljar_wire::text::{Found, FoundLine, SearchQuery};
use belljar_wire::{Error, Result};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::DirEntry;
use rustix::fs::OFlags;

use super::encoding::{self, Opened};
use super::long_lines::ShortLines;
use super::shown;
use super::walk::{self, First};
use crate::files::Scope;

/// Of a longer line, the rest is reported as not searched.
const LONGEST_SEARCHED_LINE: usize = 64 << 20;
/// For a line and its context. A file that needs more counts as unreadable.
const MOST_MEMORY: usize = 2 * LONGEST_SEARCHED_LINE;
/// What a found line counts for at least, since each takes room beside its text.
const LEAST_BYTES: usize = 16;
/// The longest character, which a cut may have split.
const CUT_MARGIN: usize = 4;

pub fn search(query: &SearchQuery, scope: &Scope<'_>) -> Result<Found> {
    let (matcher, workspace) = (matcher(query)?, scope.workspace());
    let results = Mutex::new((First::<PathBuf, _>::new(query.most_bytes), Found::default()));
    let unreadable = walk::visit(&query.walk, scope, || {
        let (mut searcher, matcher, results) = (searcher(query), matcher.clone(), &results);
        move |entry: &DirEntry| {
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                return true;
            }
            let (path, cut) = (entry.path(), &RefCell::default());
            let mut file = InFile {
                query,
                matcher: &matcher,
                path,
                workspace,
                cut,
                lines: Vec::new(),
                bytes: 0,
                matches: 0,
            };
            let searched = file.search(&mut searcher);
            let unsearched = file.unsearched(entry.depth() == 0 && matches!(searched, Ok(false)));
            if file.matches > 0 || !unsearched.is_empty() {
                let (first, found) = &mut *results.lock().unwrap_or_else(PoisonError::into_inner);
                found.unsearched.extend(unsearched);
                (found.matches, found.files) =
                    (found.matches + file.matches, found.files + file.matches.min(1));
                first.offer(path.to_owned(), file.lines, file.bytes);
            }
            searched.is_ok()
        }
    })?;
    let (first, mut found) = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    found.unsearched.sort();
    Ok(Found {
        lines: first.into_items().flat_map(|(_, lines)| lines).collect(),
        unreadable,
        ..found
    })
}

fn matcher(query: &SearchQuery) -> Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(!query.is_case_sensitive).multi_line(true).crlf(true);
    builder.build(&query.pattern).map_err(|cause| {
        // The lines before the last only point at the place.
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("the pattern is not a valid regular expression: {cause}"))
            .with_hint("it is matched within one line; put \\ before any of ()[]{}.*+?|^$ that is meant as itself")
    })
}

fn searcher(query: &SearchQuery) -> Searcher {
    SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .before_context(query.context_lines)
        .after_context(query.context_lines)
        .max_matches(query.most_in_file)
        .heap_limit(Some(MOST_MEMORY))
        .bom_sniffing(false)
        .build()
}

/// The search of one file.
struct InFile<'a> {
    query: &'a SearchQuery,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    workspace: &'a Path,
    /// The lines that are searched only in part.
    cut: &'a RefCell<Vec<u64>>,
    lines: Vec<FoundLine>,
    bytes: usize,
    matches: u64,
}

impl InFile<'_> {
    /// Says whether it is text.
    fn search(&mut self, searcher: &mut Searcher) -> io::Result<bool> {
        // It could have become a pipe or a link since the folder was read.
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY).bits() as i32;
        let file = File::options().read(true).custom_flags(flags).open(self.path)?;
        let Opened::Text(reader) = encoding::open(file)? else { return Ok(false) };
        match reader.whole() {
            Some(text) => searcher.search_slice(self.matcher, text, self)?,
            None => {
                let lines = ShortLines::new(reader, LONGEST_SEARCHED_LINE, self.cut);
                searcher.search_reader(self.matcher, lines, self)?
            }
        }
        Ok(true)
    }

    fn unsearched(&self, is_named_binary: bool) -> Vec<String> {
        let path = || shown(self.path, self.workspace);
        let mebibytes = LONGEST_SEARCHED_LINE >> 20;
        let part = |line| format!("line {line} of {}, past its first {mebibytes} MiB", path());
        let binary = is_named_binary.then(|| format!("{}, a binary file", path()));
        self.cut.borrow().iter().copied().map(part).chain(binary).collect()
    }

    /// A match that reaches a cut may be one only because the line seems to end there.
    fn is_certain(&self, found: &SinkMatch<'_>) -> bool {
        let is_clear = |end: usize| end < LONGEST_SEARCHED_LINE - CUT_MARGIN;
        found.line_number().is_none_or(|line| !self.cut.borrow().contains(&line))
            || self.matcher.shortest_match(found.bytes()).ok().flatten().is_some_and(is_clear)
    }

    fn keep(&mut self, line: Option<u64>, bytes: &[u8], is_context: bool) {
        if self.bytes < self.query.most_bytes {
            let (path, text) = (shown(self.path, self.workspace), self.excerpt(bytes));
            self.bytes += LEAST_BYTES.max(path.len() + text.len());
            self.lines.push(FoundLine { path, line: line.unwrap_or_default(), text, is_context });
        }
    }

    /// Of a long line, the part around the match.
    fn excerpt(&self, line: &[u8]) -> String {
        let line = String::from_utf8_lossy(line);
        let (line, longest) = (line.trim_end_matches(['\r', '\n']), self.query.longest_line);
        if line.len() <= longest {
            return line.to_owned();
        }
        let at = self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |it| it.start());
        let start = line.floor_char_boundary(at.saturating_sub(longest / 4));
        let end = line.floor_char_boundary(start + longest);
        let count = |part: &str| match part.chars().count() {
            0 => String::new(),
            count => format!("[… {count} characters …]"),
        };
        format!("{}{}{}", count(&line[..start]), &line[start..end], count(&line[end..]))
    }
}

impl Sink for InFile<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.is_certain(found) {
            self.matches += 1;
            self.keep(found.line_number(), found.bytes(), false);
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        self.keep(near.line_number(), near.bytes(), true);
        Ok(true)
    }
}
