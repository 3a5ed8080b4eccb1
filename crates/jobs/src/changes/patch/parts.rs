//! Cuts the change to a text file into parts, any of which can be made without the others.

use std::io;

use belljar_storage::Kind;

use super::contents::{Edit, Stretch};
use super::{Contents, Printer};

/// The stretches of changed lines and, after them, a change of mode if there is one.
pub(in crate::changes) struct Parts<'a> {
    edit: Edit<'a>,
    stretches: Vec<Stretch>,
    modes: [u32; 2],
}

impl<'a> Parts<'a> {
    /// Nothing, unless both sides are text files.
    pub fn of([old, new]: &'a [Option<Contents>; 2]) -> Option<Self> {
        let file =
            |side: &'a Option<Contents>| side.as_ref().filter(|it| it.version.kind == Kind::File);
        let (old, new) = (file(old)?, file(new)?);
        let edit = Edit::between(Some(old), Some(new))?;
        Some(Self {
            stretches: edit.stretches(),
            edit,
            modes: [old.version.mode, new.version.mode],
        })
    }

    /// For each part, what tells it from the others, and from a part of another way to cut.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let lines = self.stretches.iter().map(|it| format!("{:?} {:?}", it.old, it.new));
        lines.chain((self.modes[0] != self.modes[1]).then(|| "mode".to_owned()))
    }

    pub fn print(&self, index: usize, printer: &mut Printer<&mut Vec<u8>>) -> io::Result<()> {
        match (self.stretches.get(index), self.modes) {
            (Some(stretch), _) => printer.hunk(&self.edit, stretch),
            (None, [old, new]) => {
                printer.header(&format!("old mode {old:03o}\nnew mode {new:03o}"))
            }
        }
    }

    /// The file's contents and mode, with only the parts that are `made`.
    pub fn join(&self, made: &[bool]) -> (Vec<u8>, u32) {
        let (Edit { old, new, .. }, mut lines, mut done) = (&self.edit, Vec::<&[u8]>::new(), 0);
        for (stretch, _) in self.stretches.iter().zip(made).filter(|(_, made)| **made) {
            lines.extend(&old[done..stretch.old.start]);
            lines.extend(&new[stretch.new.clone()]);
            done = stretch.old.end;
        }
        lines.extend(&old[done..]);
        (lines.concat(), self.modes[usize::from(made.get(self.stretches.len()) == Some(&true))])
    }
}
