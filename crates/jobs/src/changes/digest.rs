//! Names the exact changes that a sandbox holds, so that an apply can insist on them.

use std::io::{self, Read};
use std::path::Path;

use belljar_base::blocking;
use belljar_wire::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use super::ApplyOptions;
use super::diff::check_still_held;
use super::difference::{Comparison, Difference};
use super::patch::{Contents, Sides};
use super::select::{Named, marked, to_apply};

/// Of each half of a digest, in hexadecimal digits.
const HALF: usize = 40;

/// A digest has a half for the work and a half for what is summarised, so that a busy cache does
/// not hold up an apply that leaves it out. Without `has_summaries`, those are not read.
/// `each` is given the fingerprints that go into it.
pub(super) fn digest<'a>(
    comparisons: &'a [Comparison],
    has_summaries: bool,
    mut each: impl FnMut(&'a Comparison, &'a Difference, String),
) -> Result<String> {
    let mut halves = [Sha256::new(), Sha256::new()];
    for comparison in comparisons {
        let failed = |path: &Path, cause| Error::io("read", comparison.host.join(path), cause);
        let sides = Sides::open(comparison);
        check_still_held(comparison)?;
        let mut sides = sides.map_err(|cause| failed("".as_ref(), cause))?;
        for difference in comparison.told().filter(|it| has_summaries || it.summary.is_none()) {
            let print = sides
                .read_what_can_be(difference)
                .and_then(|read| fingerprint(&comparison.prefix, difference, &read))
                .map_err(|cause| failed(&difference.path, cause))?;
            halves[usize::from(difference.summary.is_some())].update(&print);
            each(comparison, difference, print);
        }
        check_still_held(comparison)?;
    }
    Ok(halves.map(finish).join("-"))
}

/// Of a path, both its versions, and those of its contents that are given.
pub(super) fn fingerprint(
    prefix: &Path,
    difference: &Difference,
    sides: &[Option<Contents>; 2],
) -> io::Result<String> {
    let mut whole = Sha256::new();
    whole.update(Sha256::digest(prefix.join(&difference.path).as_os_str().as_encoded_bytes()));
    for (version, contents) in [difference.old, difference.new].into_iter().zip(sides) {
        let facts = version.map_or([0; 3], |it| [1 + it.kind as u64, it.mode.into(), it.size]);
        let mut side = Sha256::new_with_prefix(facts.map(u64::to_be_bytes).concat());
        if let Some(contents) = contents {
            let (mut reader, mut buffer) = (contents.reader()?, [0; 16 << 10]);
            while let count @ 1.. = reader.read(&mut buffer)? {
                side.update(&buffer[..count]);
            }
        }
        whole.update(side.finalize());
    }
    Ok(finish(whole))
}

/// Refuses unless the changes are those that `options` expects, if it expects any.
pub(super) async fn check(
    options: &ApplyOptions,
    all: &[&Comparison],
    named: &Named,
) -> Result<()> {
    let Some(expected) = options.expected.clone() else { return Ok(()) };
    let is_half = |half: &str| half.len() == HALF && half.bytes().all(|it| it.is_ascii_hexdigit());
    if !expected.split_once('-').is_some_and(|(work, rest)| is_half(work) && is_half(rest)) {
        let error = Error::invalid(format!("{expected:?} is not a digest of changes"));
        return Err(error.with_hint("`belljar diff NAME --digest` prints one"));
    }
    let has_summaries = takes_summaries(options, all, named);
    let mut comparisons: Vec<_> = all.iter().copied().cloned().collect();
    let named = Some(named.clone()).filter(|it| !it.is_whole(all[0]));
    let has_all = options.all;
    blocking(move || {
        let is_expected = |comparisons: &[Comparison], has_summaries: bool| -> Result<bool> {
            let length = if has_summaries { expected.len() } else { HALF };
            let found = digest(comparisons, has_summaries, |_, _, _| {})?;
            Ok(found[..length].eq_ignore_ascii_case(&expected[..length]))
        };
        if is_expected(&comparisons, has_summaries)? {
            return Ok(());
        }
        // It may be the digest of only the paths that are being applied.
        if let Some(named) = named {
            comparisons.iter_mut().for_each(|it| named.narrow(it));
            if is_expected(&comparisons, has_all)? {
                return Ok(());
            }
        }
        let message = "nothing was changed, since the changes are not the ones that were read";
        Err(Error::new(ErrorCode::Conflict, message).with_hint("read the diff again"))
    })
    .await
}

pub(super) fn takes_summaries(options: &ApplyOptions, all: &[&Comparison], named: &Named) -> bool {
    let takes = |comparison: &&Comparison| {
        let taken = to_apply(comparison, named, false);
        marked(comparison, &taken, true).any(|it| it.summary.is_some())
    };
    options.all || all.iter().any(takes)
}

fn finish(hash: Sha256) -> String {
    hash.finalize()[..HALF / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}
