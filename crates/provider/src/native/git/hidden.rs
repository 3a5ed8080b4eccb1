//! Keeps Git from taking a hidden file, which reads as empty, for a new or a changed one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belljar_base::host_path::is_under_any;
use belljar_git::config::Key;
use belljar_jail::{Access, Mount, Source};
use belljar_spec::SandboxSpec;

use super::FOLDER;
use crate::native::guard::Checkout;
use crate::native::hide;
use crate::native::layout::Layout;

const FILTER: &str = "belljar-hidden";
/// Whatever makes Git read a hidden file, it gets what the index has.
const CLEAN: &str =
    "if [ -e %f ] && [ ! -s %f ] && [ ! -w %f ]; then git cat-file blob :0:%f; else cat; fi";

#[derive(Default)]
pub(super) struct Hidden {
    /// Lines for Git's ignore file, and for its attributes file.
    pub lists: [String; 2],
    /// For the checkout around the workspace: the condition that finds it, and patterns that
    /// ignore all but the workspace.
    pub outside: Option<(String, String)>,
}

impl Hidden {
    pub fn of(spec: &SandboxSpec, checkout: Option<&Checkout>) -> Self {
        let Some(workspace) = &spec.workspace else { return Self::default() };
        let inner = checkout.and_then(|it| workspace.strip_prefix(&it.top).ok());
        let prefix = inner.map(|inner| format!("/{}", literal(inner))).unwrap_or_default();
        let secrets = spec
            .secret_files()
            .filter_map(|file| Some(format!("/{}", literal(file.strip_prefix(workspace).ok()?))));
        let mut hidden = Self::default();
        for line in spec.hide.iter().map(|it| hide::as_line(workspace, it)).chain(secrets) {
            let (mark, pattern) = line.strip_prefix('!').map_or(("", &*line), |rest| ("!", rest));
            let pattern = match pattern.trim_end_matches('/').contains('/') {
                true => format!("{prefix}/{}", pattern.trim_start_matches('/')),
                false => pattern.to_owned(),
            };
            hidden.lists[0] += &format!("{mark}{pattern}\n");
            let name = pattern.trim_end_matches('/').replace('\\', "\\\\").replace('"', "\\\"");
            let any_depth = if name.contains('/') { "" } else { "**/" };
            if mark.is_empty() {
                hidden.lists[1] += &format!(
                    "\"{name}\" filter={FILTER}\n\"{any_depth}{name}/**\" filter={FILTER}\n"
                );
            }
        }
        hidden.outside = checkout.zip(inner).map(|(checkout, inner)| {
            let mut steps: Vec<_> =
                inner.ancestors().map(|it| format!("/{}", literal(it))).collect();
            steps.reverse();
            let all_but =
                |pair: &[String]| format!("{}/*\n!{}\n", pair[0].trim_end_matches('/'), pair[1]);
            let own = super::git_folder(&checkout.top.join(".git")).unwrap_or_default();
            (format!("gitdir:{}", literal(&own)), steps.windows(2).map(all_but).collect())
        });
        hidden
    }

    pub fn settings(&self) -> String {
        let filter = [("clean", CLEAN), ("smudge", "cat"), ("required", "true")];
        let used = filter.into_iter().filter(|_| !self.lists[1].is_empty());
        used.map(|(name, value)| Key::new("filter", Some(FILTER), name).setting(Some(value)))
            .collect()
    }

    /// Git calls a file changed as soon as its size differs, before any filter runs. So a script
    /// stands in for the host's Git, and has it pass over what the sandbox cannot see or change.
    pub fn wrap_git(&self, layout: &mut Layout, folders: Vec<PathBuf>, around: Option<&Checkout>) {
        let top = around.map(|it| it.top.to_string_lossy().replace('\'', r"'\''"));
        let folders = folders.into_iter().chain(["/usr/bin".into()]);
        let found = folders.filter_map(|folder| folder.join("git").canonicalize().ok());
        let view = layout.view();
        let is_fixed = |it: &PathBuf| {
            it.ends_with("git") && it.is_file() && layout.shows(it) && !view.is_writable(it)
        };
        let programs: BTreeSet<_> = found.filter(is_fixed).collect();
        for (number, path) in programs.into_iter().enumerate() {
            let real = format!("{FOLDER}/{number}/git");
            let script = include_str!("hidden.sh")
                .replace("@GIT@", &real)
                .replace("@HIDES@", if self.lists[0].is_empty() { "" } else { "yes" })
                .replace("@AROUND@", top.as_deref().unwrap_or_default());
            let is_system = is_under_any(&path, &["/usr", "/bin", "/opt", "/nix", "/gnu"]);
            let access = if is_system { Access::System } else { Access::Read };
            layout.add(Mount::new(real, Source::Host { path: path.clone(), access }));
            layout
                .add(Mount::new(format!("{FOLDER}/{number}/wrapper"), Source::Link(path.clone())));
            layout.add(Mount::new(path, Source::Text(script)));
        }
    }
}

/// A pattern that matches this path alone.
fn literal(path: &Path) -> String {
    let escape = |symbol| "*?[\\ ".contains(symbol).then_some('\\').into_iter().chain([symbol]);
    path.to_string_lossy().chars().flat_map(escape).collect()
}
