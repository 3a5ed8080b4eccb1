//! Asks the provider that a sandbox's options choose.

use std::path::PathBuf;

use belljar_jail::Plan;
use belljar_spec::{Caller, Mapping, Provider, SandboxSpec};
use belljar_storage::Record;
use belljar_wire::{Error, Launch, Result};

use crate::{Site, native, remote, unconfined};

/// Refuses what the provider could not honour, before anything is made.
pub fn check(spec: &SandboxSpec, caller: &Caller) -> Result<()> {
    spec.check(caller)?;
    match spec.chosen_provider() {
        Provider::Native => native::check(spec, caller),
        Provider::Local | Provider::Files => unconfined::check(spec, caller),
        _ => remote::check(spec, caller),
    }
}

/// What a launcher on this host is to build.
pub fn launch(site: Site<'_>) -> Result<Launch<Plan>> {
    match site.record.spec.chosen_provider() {
        Provider::Native => native::launch(site),
        Provider::Local | Provider::Files => unconfined::launch(site),
        other => Err(Error::invalid(format!("a {other} sandbox needs a state folder"))),
    }
}

/// The workspace's path as programs see it.
pub fn workspace(site: Site<'_>) -> PathBuf {
    if site.record.spec.is_remote() { remote::workspace(site) } else { site.workspace() }
}

/// The path to upload a `--copy` to.
pub fn copy_destination(Record { spec, caller, .. }: &Record, copy: &Mapping) -> Result<PathBuf> {
    match spec.chosen_provider() {
        Provider::Native => native::copy_destination(spec, caller, copy),
        Provider::Local | Provider::Files => unconfined::copy_destination(spec, caller, copy),
        _ => remote::copy_destination(spec, caller, copy),
    }
}
