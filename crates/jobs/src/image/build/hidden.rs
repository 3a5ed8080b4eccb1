//! What a sandbox would not see of a folder must not reach one through an image.

use std::path::Path;
use std::sync::Arc;

use belljar_sandbox::{Host, new_record};
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{Error, Result};

use super::{BuildSpec, Withheld};

pub fn hidden_in_context(host: &Host, build: &BuildSpec) -> Result<Withheld> {
    let folder =
        build.context.canonicalize().map_err(|it| Error::io("find", &build.context, it))?;
    let (caller, mut own) = (Caller::current(), SandboxSpec::new().workspace(&folder));
    own.hide.clone_from(&build.sandbox.hide);
    let mut spec = match new_record(host, own.clone(), true) {
        Ok(record) => record.spec,
        // A build takes no grant from the project, so it needs no trust.
        Err(_) if host.takes_user_defaults => {
            own.narrowed_by_project()?.over_user_defaults(&own, &caller)?
        }
        Err(_) => own.narrowed_by_project()?,
    };
    spec.secret.extend(build.run_options()?.resolve(&caller)?.secret);
    hidden_by(&spec, &folder)
}

/// The paths that `hide` matches, and the files of secrets.
pub fn hidden_by(spec: &SandboxSpec, workspace: &Path) -> Result<Withheld> {
    let hidden = belljar_provider::hidden_paths(workspace, &spec.hide)?;
    let (workspace, secrets) = (workspace.to_owned(), spec.secret_files().collect::<Vec<_>>());
    Ok(Arc::new(move |path, is_folder| {
        secrets.iter().any(|secret| secret == path)
            || path.starts_with(&workspace)
                && hidden.matched_path_or_any_parents(path, is_folder).is_ignore()
    }))
}
