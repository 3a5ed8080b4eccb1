//! `ssh` refuses an included file that is neither root's nor its user's, and inside, root's files
//! belong to nobody. So each is covered with a copy that is the workload's own.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{read_untrusted, real_path};
use belljar_jail::{Mount, Source};

use super::layout::Layout;

const FOLDER: &str = "/etc/ssh";

pub(super) fn add(layout: &mut Layout) {
    let mut pending =
        includes(&read_untrusted(&Path::new(FOLDER).join("ssh_config")).unwrap_or_default());
    let mut copied = Vec::new();
    while let Some(file) = pending.pop() {
        // A copy must not reveal what the sandbox could not read anyway.
        let is_public = |real: &PathBuf| {
            let allows = |path: &Path, bit| {
                path.metadata().is_ok_and(|it| it.permissions().mode() & bit != 0)
            };
            layout.is_system(real)
                && allows(real, 0o4)
                && real.ancestors().skip(1).all(|it| allows(it, 0o1))
        };
        let real = real_path(&file).filter(|real| !copied.contains(real)).filter(is_public);
        if let Some((text, real)) = real.as_deref().and_then(read_untrusted).zip(real) {
            pending.extend(includes(&text));
            layout.add(Mount::new(&real, Source::Text(text)));
            copied.push(real);
        }
    }
}

/// For a pattern, every file in its folder.
fn includes(config: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for line in config.lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        if !words.next().is_some_and(|key| key.eq_ignore_ascii_case("include")) {
            continue;
        }
        for word in words.take_while(|word| !word.starts_with('#')) {
            let path = Path::new(FOLDER).join(word);
            match path.parent().filter(|_| word.contains(['*', '?', '['])) {
                Some(folder) => {
                    files.extend(
                        folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()),
                    );
                }
                None => files.push(path),
            }
        }
    }
    files.retain(|file| file.to_str().is_some());
    files
}
