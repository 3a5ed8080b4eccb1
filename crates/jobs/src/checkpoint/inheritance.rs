//! Passes a sandbox's variables and secrets to the forks of its checkpoints.

use std::io::ErrorKind;

use belljar_spec::{SandboxSpec, Secret};
use belljar_storage::checkpoints::Inheritance;
use belljar_storage::{HeldFolder, SECRETS_FOLDER, Store};
use belljar_wire::{Error, Result};

pub(super) fn of(store: &Store, spec: &SandboxSpec) -> Result<Inheritance> {
    let env = spec.env.iter().filter_map(|pair| Some((pair.name.clone(), pair.value.clone()?)));
    let mut inheritance =
        Inheritance { env: env.collect(), secret: spec.secret.clone(), ..Inheritance::default() };
    let folder = store.root().join(SECRETS_FOLDER);
    for file in spec.secret_files().filter(|file| file.starts_with(&folder)) {
        match belljar_storage::sealed::bytes_of(store.root(), &file) {
            Ok(sealed) => drop(inheritance.sealed.insert(file, sealed)),
            // The files can be saved all the same, and a fork says which secret it lacks.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io("read", &file, cause)),
        }
    }
    Ok(inheritance)
}

/// Adds to `spec` what the fork `name` inherits and is not `given` otherwise. Sealed values last
/// while their folder is held, and then as long as the fork.
pub(super) async fn pass_on(
    store: &Store,
    inheritance: &Inheritance,
    name: &str,
    given: &SandboxSpec,
    mut spec: SandboxSpec,
) -> Result<(SandboxSpec, Option<HeldFolder>)> {
    for (variable, value) in &inheritance.env {
        if !given.secrets().any(|secret| secret.name == *variable) {
            spec = spec.env(variable, value);
        }
    }
    let mut held = None;
    for text in inheritance.secret.iter().filter(|_| given.has_own_network()) {
        let mut secret = Secret::parse(text)?;
        let is_replaced = given.env.iter().any(|pair| pair.name == secret.name)
            || given.secrets().any(|own| own.name == secret.name && own.rule == secret.rule);
        if is_replaced {
            continue;
        }
        if let Some(file) = &mut secret.file
            && let Some(sealed) = inheritance.sealed.get(file)
        {
            let folder = HeldFolder::open(store.root().join(SECRETS_FOLDER).join(name)).await?;
            *file = folder.path.join(file.file_name().unwrap_or_default());
            belljar_storage::sealed::write(file, sealed)
                .map_err(|cause| Error::io("keep a secret in", &folder.path, cause))?;
            held = Some(folder);
        }
        spec.secret.push(secret.to_string());
    }
    Ok((spec, held))
}
