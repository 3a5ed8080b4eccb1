//! Asks a person before `apply` takes what their last `diff` did not show.

use std::io::{self, IsTerminal};

use belljar::changes::{ApplyOptions, Changes};
use belljar::text::printable;
use belljar::{Error, ErrorCode, Result};

use crate::report::write_stderr;

const MOST_LISTED: usize = 50;

/// Binds `options` to the changes that the person has read, or has agreed to here.
pub async fn confirm(changes: &Changes, options: ApplyOptions) -> Result<ApplyOptions> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(options);
    }
    let Some(unread) = changes.unread(&options).await? else { return Ok(options) };
    let withdrawn = unread.withdrawn.iter().map(|path| format!("reverted {}", path.display()));
    let mut lines: Vec<_> =
        unread.changes.iter().map(|it| it.to_string()).chain(withdrawn).collect();
    if lines.len() > MOST_LISTED {
        let more = lines.split_off(MOST_LISTED).len();
        lines.push(format!("and {more} more"));
    }
    let list: String = lines.iter().map(|line| format!("  {}\n", printable(line))).collect();
    if !list.is_empty() && !agrees(&format!("Not as your last diff showed:\n{list}Apply anyway?"))?
    {
        let error = Error::new(ErrorCode::Conflict, "nothing was applied");
        return Err(error.with_hint("read the diff again"));
    }
    Ok(options.expect(unread.digest))
}

fn agrees(question: &str) -> Result<bool> {
    write_stderr(format!("{question} [y/N] ").as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(|cause| Error::os("read the answer", cause))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
