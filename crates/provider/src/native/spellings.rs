//! The links through which the caller reaches what is shown, so that its paths work as typed.

use std::path::PathBuf;

use belljar_base::host_path::{real_path, trace};
use belljar_jail::{Mount, Source};
use belljar_spec::{Caller, SandboxSpec};

use super::layout::Layout;

pub(super) fn add(layout: &mut Layout, spec: &SandboxSpec, caller: &Caller) {
    for trace in spec.spellings.iter().chain(&caller.spellings).filter_map(|path| trace(path)) {
        if !layout.shows(&trace.real) && trace.real != caller.home {
            continue;
        }
        for link in trace.links {
            let is_taken = layout.shows(&link) || layout.places().any(|it| it.starts_with(&link));
            let is_text = |real: &PathBuf| real.to_str().and(link.to_str()).is_some();
            if let Some(real) = real_path(&link).filter(is_text).filter(|_| !is_taken) {
                layout.add(Mount::new(link, Source::Link(real)));
            }
        }
    }
}
