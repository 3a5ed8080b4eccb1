//! What the user has set up for Docker: credentials, and a registry's certificate authorities.

use std::env;
use std::path::PathBuf;

use belljar_base::text::read_settings;
use belljar_network::tls::{Certificate, host_authorities};
use belljar_spec::ca_file;
use belljar_storage::images::Reference;
use belljar_storage::list;
use belljar_wire::{Error, ErrorCode, Result};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};

use crate::documents::quote;

/// What `docker login` files Docker Hub under.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// What a helper prints when it has nothing for a registry.
const NOTHING_STORED: &str = "credentials not found";

/// It may run a credential helper.
pub fn find(reference: &Reference) -> Result<Option<DockerCredential>> {
    use CredentialRetrievalError::*;
    let Some(path) = docker_folder().map(|folder| folder.join("config.json")) else {
        return Ok(None);
    };
    let text = match read_settings(&path) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        Ok(text) if text.trim().is_empty() => return Ok(None),
        text => text?,
    };
    let key = if reference.is_on_docker_hub() { DOCKER_HUB_KEY } else { &reference.registry };
    let problem = match get_credential_from_reader(text.as_bytes(), key) {
        Ok(credential) => return Ok(Some(credential)),
        Err(NoCredentialConfigured) => return Ok(None),
        Err(HelperFailure { stdout, .. }) if stdout.contains(NOTHING_STORED) => return Ok(None),
        Err(HelperFailure { helper, stdout, stderr }) => {
            format!("names {}, which failed: {}", quote(helper), quote(stdout + &stderr))
        }
        Err(HelperCommunicationError) => "names a credential helper that cannot be run".to_owned(),
        Err(MalformedHelperResponse) => "names a helper whose answer cannot be read".to_owned(),
        Err(ConfigReadError | ConfigNotFound) => "is not Docker's JSON".to_owned(),
        Err(CredentialDecodingError | CredentialMismatchError) => {
            format!("has damaged credentials for {key}")
        }
    };
    Err(Error::invalid(format!("{} {problem}", path.display())))
}

/// The host's, those in `ca_files`, and those that Docker has for `registry`.
pub fn authorities(registry: &str, ca_files: &[PathBuf]) -> Result<Vec<Certificate>> {
    let folders = docker_folder().into_iter().chain([PathBuf::from("/etc/docker")]);
    // The system's folder is often root's alone.
    let files = folders.flat_map(|it| list(&it.join("certs.d").join(registry))).flatten();
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "crt"));
    let mut authorities = host_authorities();
    for file in files.chain(ca_files.iter().cloned()) {
        authorities.extend(ca_file::read(&file)?);
    }
    Ok(authorities)
}

fn docker_folder() -> Option<PathBuf> {
    let named = env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(".docker")))
}
