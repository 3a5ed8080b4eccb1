//! Parses the `*** Begin Patch` form.

use belljar_wire::{Error, Result};

use super::{Destination, FilePatch, Hunk, Side, malformed};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

pub fn opens(line: &str) -> bool {
    line.trim() == BEGIN || file_header(line).is_some()
}

pub fn parse<'a>(lines: &[&'a str]) -> Result<Vec<FilePatch<'a>>> {
    let mut patches: Vec<FilePatch<'a>> = Vec::new();
    let (mut is_open, mut next_filled) = (false, 0);
    for (index, line) in lines.iter().copied().enumerate() {
        let marker = line.trim_end();
        if !is_open && !opens(line) {
            continue;
        }
        is_open = marker != END;
        if !is_open || marker.trim_start() == BEGIN && patches.is_empty() || marker == BEGIN {
            continue;
        }
        if let Some(patch) = file_header(line) {
            patches.push(patch);
            continue;
        }
        if line.is_empty() {
            // Empty lines before a header only set it apart.
            next_filled = next_filled.max(index);
            next_filled += lines[next_filled..].iter().take_while(|it| it.is_empty()).count();
            if lines
                .get(next_filled)
                .is_none_or(|it| it.starts_with("*** ") || it.starts_with("@@"))
            {
                continue;
            }
        }
        let patch = patches
            .last_mut()
            .ok_or_else(|| malformed(index, line, "comes before any file's header"))?;
        add_line(patch, line).map_err(|problem| malformed(index, line, problem))?;
    }
    if is_open {
        return Err(Error::invalid(format!(
            "the patch has no `{END}`, so it may have been cut short"
        )));
    }
    let is_idle = |patch: &&FilePatch<'_>| {
        patch.hunks.is_empty() && matches!(patch.destination, Destination::InPlace)
    };
    match patches.iter().find(is_idle) {
        Some(idle) => {
            Err(Error::invalid(format!("the update of {} has no lines", idle.sources[0].display())))
        }
        None => Ok(patches),
    }
}

fn file_header<'a>(line: &str) -> Option<FilePatch<'a>> {
    let (action, name) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let name = name.trim().into();
    let (sources, destination) = match action {
        "Add" => (Vec::new(), Destination::New(name)),
        "Update" => (vec![name], Destination::InPlace),
        "Delete" => (vec![name], Destination::Deleted),
        _ => return None,
    };
    Some(FilePatch { sources, destination, ..FilePatch::default() })
}

fn add_line<'a>(patch: &mut FilePatch<'a>, line: &'a str) -> Result<(), &'static str> {
    match patch.destination {
        Destination::Deleted => return Err("follows a deletion, which takes no lines"),
        Destination::New(_) if !line.is_empty() && !line.starts_with('+') => {
            return Err("is in a new file, so it must start with +");
        }
        _ => {}
    }
    if let Some(name) = line.strip_prefix("*** Move to:") {
        patch.destination = Destination::Moved(name.trim().into());
        return Ok(());
    }
    let anchor =
        line.strip_prefix("@@").map(|anchor| anchor.trim_end().trim_end_matches("@@").trim());
    if patch.hunks.last().is_none_or(|hunk| anchor.is_some() && !hunk.lines.is_empty()) {
        patch.hunks.push(Hunk::default());
    }
    let last = patch.hunks.len() - 1;
    let hunk = &mut patch.hunks[last];
    if let Some(range) = super::unified::Range::parse(line) {
        hunk.stated_start = Some(range.start);
    } else if let Some(anchor) = anchor {
        hunk.anchors.extend(Some(anchor).filter(|anchor| !anchor.is_empty()));
    } else if line.trim_end() == "*** End of File" {
        hunk.is_at_end = true;
    } else {
        hunk.lines.push(Side::split(line).ok_or("must start with a space, - or +")?);
    }
    Ok(())
}
