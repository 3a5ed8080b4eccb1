//! Pairs deleted files with added ones that are at least half the same.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::binary::object_name;
use super::{Contents, LARGEST_FILE, Sides};
use crate::changes::difference::{Difference, Version};

/// A line that more deleted files have says little about any, and would make the search quadratic.
const MOST_HOLDERS: usize = 32;

/// What a file is compared by.
struct Sketch {
    /// Its place among the differences.
    index: usize,
    size: u64,
    /// Whether it is a link, and the name of its contents.
    identity: (bool, String),
    /// By each line's hash, the bytes of all such lines.
    lines: HashMap<u64, u64>,
}

/// The places of each source and its destination. A file that cannot be read is in no pair.
pub(in crate::changes) fn find(
    sides: &mut Sides,
    all: &[Option<&Difference>],
) -> Vec<(usize, usize)> {
    let lone = |own: Option<Version>, other: Option<Version>| {
        other.is_none()
            && own.is_some_and(|it| it.has_contents() && (1..LARGEST_FILE).contains(&it.size))
    };
    let open = all.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?)));
    let open = open.filter(|(_, it)| !it.is_private);
    let deleted: Vec<_> = open.clone().filter(|(_, it)| lone(it.old, it.new)).collect();
    let added: Vec<_> = open.filter(|(_, it)| lone(it.new, it.old)).collect();
    if deleted.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let mut sketch = |(index, difference): (usize, &Difference)| {
        let [old, new] = sides.read(difference).ok()?;
        Sketch::of(index, &old.or(new)?)
    };
    let sources: Vec<_> = deleted.into_iter().filter_map(&mut sketch).collect();
    let name = |index: usize| all[index].and_then(|it| it.path.file_name());
    let (mut twins, mut holders) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for source in sources.iter().rev() {
        for key in [name(source.index), None] {
            twins.entry((source.identity.clone(), key)).or_default().push(source.index);
        }
        source.lines.keys().for_each(|line| holders.entry(*line).or_default().push(source));
    }
    holders.retain(|_, holders| holders.len() <= MOST_HOLDERS);

    let (mut is_paired, mut pairs, mut likely) = (vec![false; all.len()], Vec::new(), Vec::new());
    for new in added.into_iter().filter_map(sketch) {
        let twin = [name(new.index), None].into_iter().find_map(|key| {
            let twins = twins.get_mut(&(new.identity.clone(), key))?;
            std::iter::from_fn(|| twins.pop()).find(|index| !is_paired[*index])
        });
        match twin {
            Some(source) => {
                is_paired[source] = true;
                pairs.push((source, new.index));
            }
            None => likely.extend(new.likenesses(&holders)),
        }
    }
    likely.sort_by_key(|&(percent, from, to)| (Reverse(percent), name(from) != name(to), from, to));
    for (_, from, to) in likely {
        if !(is_paired[from] || is_paired[to]) {
            (is_paired[from], is_paired[to]) = (true, true);
            pairs.push((from, to));
        }
    }
    pairs
}

impl Sketch {
    fn of(index: usize, contents: &Contents) -> Option<Self> {
        let is_link = contents.version.kind == belljar_storage::Kind::Link;
        let text = contents.text().filter(|_| !is_link).unwrap_or_default();
        let mut lines = HashMap::new();
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            let mut hasher = DefaultHasher::new();
            line.trim_ascii_end().hash(&mut hasher);
            *lines.entry(hasher.finish()).or_default() += line.len() as u64;
        }
        let identity = (is_link, object_name(Some(contents)).ok()?);
        Some(Self { index, size: contents.version.size, identity, lines })
    }

    /// Each source that is alike enough, as how alike it is, its place and this one's.
    fn likenesses(&self, holders: &HashMap<u64, Vec<&Self>>) -> Vec<(u64, usize, usize)> {
        let mut shared = HashMap::new();
        for (line, bytes) in &self.lines {
            for source in holders.get(line).into_iter().flatten() {
                *shared.entry((source.index, source.size)).or_insert(0) +=
                    source.lines[line].min(*bytes);
            }
        }
        let scored = shared.into_iter().map(|((index, size), bytes)| {
            (100 * bytes / size.max(self.size).max(1), index, self.index)
        });
        scored.filter(|(percent, ..)| *percent >= 50).collect()
    }
}
