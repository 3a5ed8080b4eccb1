//! Asks about each hunk, for `apply --patch` and `discard --patch`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use belljar::changes::Changes;
use belljar::{Error, Result};

use crate::report::write_stderr;

const HELP: &str = "y: this hunk, n: not this one, a: the rest of this file, d: none of the rest of \
    this file, q: no more\n";

/// The ids of the hunks that the user picks. The end of the input counts as `q`.
pub async fn pick(changes: &Changes, paths: &[PathBuf], verb: &str) -> Result<Vec<String>> {
    let style = super::diff::style_for_reader(io::stderr().is_terminal());
    let hunks = changes.diff().await?.only(paths)?.hunks(style)?;
    let mut picked = Vec::new();
    for file in hunks.chunk_by(|one, other| one.change.path == other.change.path) {
        write_stderr(format!("\n{}\n", file[0].change).as_bytes())?;
        for (index, hunk) in file.iter().enumerate() {
            write_stderr(hunk.patch.as_bytes())?;
            match ask(&format!("({}/{}) {verb} this hunk? [y,n,a,d,q,?] ", index + 1, file.len()))?
            {
                'y' => picked.push(hunk.id.clone()),
                'a' => {
                    picked.extend(file[index..].iter().map(|hunk| hunk.id.clone()));
                    break;
                }
                'd' => break,
                'q' => return Ok(picked),
                _ => {}
            }
        }
    }
    Ok(picked)
}

fn ask(question: &str) -> Result<char> {
    loop {
        write_stderr(question.as_bytes())?;
        let mut line = String::new();
        let read = io::stdin().read_line(&mut line);
        if read.map_err(|cause| Error::os("read the answer", cause))? == 0 {
            return Ok('q');
        }
        match line.trim().to_lowercase().chars().next() {
            Some(answer @ ('y' | 'n' | 'a' | 'd' | 'q')) => return Ok(answer),
            _ => write_stderr(HELP.as_bytes())?,
        }
    }
}
