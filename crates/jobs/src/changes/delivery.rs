//! Takes what a merge has decided to a host folder, and first keeps what that replaces.

use std::path::{Path, PathBuf};

use belljar_storage::history::Part;
use belljar_storage::{Layer, Role, Snapshot};
use belljar_wire::Result;

use super::difference::{Comparison, Difference, Standing};
use super::guard::Refusal;
use super::lay::{Laying, Means};
use super::scan::{Circumstances, compare};
use super::scratch::Scratch;
use super::select::marked;
use super::write::write;

/// From the host folder as it is, to what it is to be.
pub(super) struct Delivery {
    role: Role,
    writing: Comparison,
    taken: Vec<bool>,
    is_forced: bool,
}

impl Delivery {
    /// The layers of `wanted` never change.
    pub fn new(
        role: Role,
        wanted: &Comparison,
        is_forced: bool,
        scratch: &Scratch,
    ) -> Result<Self> {
        let Comparison { host, ours, held, .. } = wanted;
        let result = scratch.folder()?;
        let laying = Laying { host, under: ours, source: held, means: Means::Link };
        laying.lay(&result, wanted.differences.iter())?;
        let (floor, base, ours) = (ours.clone(), ours.clone(), ours.clone());
        let sides =
            Comparison { held: vec![result], floor, base, ours, ..Comparison::of(role, host) };
        let writing = compare(sides, &Circumstances::default())?;
        let writing = Comparison { leftovers: wanted.leftovers.clone(), ..writing };
        let is_as_decided = |it: &Difference| match wanted.find(&it.path) {
            Some(decided) if it.was_folder() => decided.ours.is_some_and(|ours| ours.is_folder()),
            Some(decided) => decided.seen == it.seen,
            None => it.old.is_none() || is_forced && is_in_the_way(wanted, &it.path),
        };
        let taken = writing.differences.iter().map(is_as_decided).collect();
        Ok(Self { role, writing, taken, is_forced })
    }

    pub fn is_empty(&self) -> bool {
        self.writing.differences.is_empty()
    }

    /// Both versions of each path that is to be written, in new layers in `staging`.
    pub fn record(&self, staging: &Path) -> Result<Part> {
        let Comparison { host, ours, held, .. } = &self.writing;
        let taken = marked(&self.writing, &self.taken, true);
        let side = |source, means, differences: &mut dyn Iterator<Item = &Difference>| {
            let (mut layer, files) = Layer::stage(staging)?;
            layer.bytes = Laying { host, under: ours, source, means }.lay(&files, differences)?;
            Result::Ok(Snapshot { layers: vec![layer], shared: Vec::new() })
        };
        let reversed: Vec<_> =
            taken.clone().map(|it| Difference { new: it.old, ..it.clone() }).collect();
        Ok(Part {
            role: self.role,
            host: host.clone(),
            before: side(ours, Means::CopyLive, &mut reversed.iter())?,
            after: Some(side(held, Means::Link, &mut taken.clone())?),
        })
    }

    /// Returns each path that the host would not give up, with words for the user.
    pub fn write(&self, sandbox: &str) -> Result<Vec<(PathBuf, String)>> {
        let refusals = write(&self.writing, &self.taken, sandbox, self.is_forced)?;
        let all = self.writing.differences.iter().zip(&self.taken).zip(refusals);
        let refused = all.filter_map(|((difference, is_taken), refusal)| {
            let remark = match refusal.or((!is_taken).then_some(Refusal::Changed))? {
                Refusal::Changed => String::new(),
                Refusal::OpenForWriting => " (a program has it open for writing)".to_owned(),
                Refusal::SavedBeside(name) => format!(" (one save is in {})", name.display()),
            };
            let shown = self.writing.prefix.join(&difference.path);
            Some((difference.path.clone(), format!("{}{remark}", shown.display())))
        });
        Ok(refused.collect())
    }
}

/// Whether a path lies in or above one whose conflict is being overruled.
fn is_in_the_way(wanted: &Comparison, path: &Path) -> bool {
    let clashes = |it: &Difference| it.standing == Standing::Clash;
    let from = wanted.differences.partition_point(|it| *it.path < *path);
    let mut inside = wanted.differences[from..].iter().take_while(|it| it.path.starts_with(path));
    path.ancestors().filter_map(|above| wanted.find(above)).any(clashes) || inside.any(clashes)
}
