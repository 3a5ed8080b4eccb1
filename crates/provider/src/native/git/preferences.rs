//! The user's own Git settings, written anew for a sandbox without any that could hold a key.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{read_untrusted, trace};
use belljar_git::config::{self, DEEPEST_INCLUDE, Entry, Identity, Key, sharing};
use belljar_jail::{Mount, Source};
use belljar_spec::{Caller, SandboxSpec};

use super::FOLDER;
use super::hidden::Hidden;
use crate::native::layout::Layout;

/// Each is a mount.
const MOST_FILES: usize = 100;
/// The keys that name a list of patterns, and the file that Git reads without them.
const LISTS: [(&str, &str); 2] = [("excludesfile", "ignore"), ("attributesfile", "attributes")];

struct Writer<'a> {
    layout: &'a mut Layout,
    home: &'a Path,
    writable: Vec<&'a Path>,
    hidden: &'a Hidden,
    /// The patterns that hold whatever the conditions are, by their place in [`LISTS`].
    usual: [String; 2],
    lists_read: Vec<PathBuf>,
    files_left: usize,
    identity: Identity,
}

/// Returns the host's lists of patterns. A workload must not turn one into a link to a key.
pub(super) fn add(
    layout: &mut Layout,
    spec: &SandboxSpec,
    caller: &Caller,
    hidden: &Hidden,
) -> Vec<PathBuf> {
    let home = &caller.home;
    let mut writer = Writer {
        layout,
        home,
        writable: spec.writable_host_paths(),
        hidden,
        usual: Default::default(),
        lists_read: Vec::new(),
        files_left: MOST_FILES,
        identity: caller.git.clone(),
    };
    writer.usual = LISTS.map(|(_, name)| writer.read_list(&config::own_folder(home).join(name)));
    let files = config::global_files(home);
    let own: String = files.iter().map(|file| writer.translate(file, 0, false)).collect();
    let mut text = hidden.settings();
    // The private home has the one that the sandbox was made with.
    if writer.identity.as_config() != caller.git.as_config() {
        text += &writer.identity.as_config();
    }
    for (list, patterns) in writer.usual.clone().iter().enumerate() {
        if !patterns.is_empty() || !hidden.lists[list].is_empty() {
            text += &writer.list(list, patterns);
        }
    }
    text += &own;
    if let Some((condition, patterns)) = &hidden.outside {
        let setting = writer.list(0, &format!("{}{patterns}", writer.usual[0]));
        text +=
            &Key::new("includeIf", Some(condition), "path").setting(Some(&writer.file(setting)));
    }
    if !text.is_empty() {
        writer.layout.add(Mount::new(format!("{FOLDER}/config"), Source::Text(text)));
    }
    writer.lists_read
}

impl Writer<'_> {
    /// An include keeps its condition, so Git itself decides where that holds.
    fn translate(&mut self, file: &Path, depth: usize, is_conditional: bool) -> String {
        let mut text = String::new();
        for entry in config::entries(&self.read(file)) {
            let Entry { key, value, .. } = &entry;
            let named = || config::expand(value.as_deref().unwrap_or_default(), self.home);
            let list =
                LISTS.iter().position(|(name, _)| key.section == "core" && key.name == *name);
            match (&*key.section, &*key.name, list) {
                ("include" | "includeif", ..)
                    if depth == DEEPEST_INCLUDE || self.files_left == 0 => {}
                ("include", "path", _) => {
                    text +=
                        &self.translate(&file.with_file_name(named()), depth + 1, is_conditional);
                }
                ("includeif", "path", _) => {
                    let included = self.translate(&file.with_file_name(named()), depth + 1, true);
                    if !included.is_empty() {
                        text += &key.setting(Some(&self.file(included)));
                    }
                }
                (.., Some(list)) => {
                    let patterns = self.read_list(&named());
                    match is_conditional {
                        true => text += &self.list(list, &patterns),
                        false => self.usual[list] = patterns,
                    }
                }
                ("user", name @ ("name" | "email"), _) if !is_conditional => {
                    let Identity { name: own_name, email } = &mut self.identity;
                    let given = std::env::var(format!("GIT_AUTHOR_{}", name.to_uppercase())).ok();
                    if let Some(value) = given.or(value.clone()).filter(|it| !it.is_empty()) {
                        *(if name == "name" { own_name } else { email }) = value;
                    }
                }
                _ if sharing::is_preference(&entry) => text += &key.setting(value.as_deref()),
                _ => {}
            }
        }
        text
    }

    /// Nothing of a file that the workload could have made, or could point at any other.
    fn read(&self, file: &Path) -> String {
        let is_hosts = || trace(file).is_some_and(|it| !it.passes_through(&self.writable));
        read_untrusted(file).filter(|_| file.is_absolute() && is_hosts()).unwrap_or_default()
    }

    fn read_list(&mut self, file: &Path) -> String {
        self.lists_read.extend((file.is_absolute() && file.exists()).then(|| file.to_owned()));
        let text = self.read(file);
        let lines = text.trim_start_matches('\u{feff}').lines();
        lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .flat_map(|it| [it, "\n"])
            .collect()
    }

    /// The setting that gives Git these patterns, after those for hidden paths.
    fn list(&mut self, list: usize, patterns: &str) -> String {
        let file = self.file(format!("{}{patterns}", self.hidden.lists[list]));
        Key::new("core", None, LISTS[list].0).setting(Some(&file))
    }

    /// Returns its path inside.
    fn file(&mut self, text: String) -> String {
        let path = format!("{FOLDER}/part-{}", self.layout.places().count());
        self.files_left = self.files_left.saturating_sub(1);
        self.layout.add(Mount::new(&path, Source::Text(text)));
        path
    }
}
