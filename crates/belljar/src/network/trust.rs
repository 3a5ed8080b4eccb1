//! The certificate authorities that the keeper and the sandbox's programs trust.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_wire::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::SandboxSpec;
use crate::keeper::locked;
use crate::network::tls::{Certificate, client_trusting, host_authorities};
use crate::text::read_settings;

pub(super) const HTTP_1_1: &[u8] = b"http/1.1";
const LARGEST_DER: u64 = 64 << 10;

/// Read once for each start of the sandbox, and only if it has a host to reach.
#[derive(Default)]
pub(super) struct Cache(Mutex<Option<Arc<Trust>>>);

pub(super) struct Trust {
    authorities: Vec<Certificate>,
    client: OnceLock<Result<Arc<ClientConfig>>>,
}

impl Cache {
    pub fn forget(&self) {
        locked(&self.0).take();
    }

    pub fn get(&self, spec: &SandboxSpec) -> Result<Arc<Trust>> {
        let mut cached = locked(&self.0);
        match &*cached {
            Some(trust) => Ok(trust.clone()),
            None => Ok(cached.insert(Arc::new(Trust::load(spec)?)).clone()),
        }
    }
}

impl Trust {
    fn load(spec: &SandboxSpec) -> Result<Self> {
        let mut authorities = host_authorities();
        for file in &spec.ca_file {
            authorities.extend(read(file).map_err(|error| error.context("--ca-file"))?);
        }
        authorities.sort_by(|one, other| one[..].cmp(&other[..]));
        authorities.dedup();
        Ok(Self { authorities, client: OnceLock::new() })
    }

    /// Certificates alone, whatever else their files held.
    pub fn as_pem(&self) -> String {
        self.authorities.iter().map(pem).collect()
    }

    /// For the keeper's own connections to hosts that have a secret.
    pub fn client(&self) -> Result<Arc<ClientConfig>> {
        let build = || {
            let mut config = client_trusting(self.authorities.clone()).map_err(tls_error)?;
            config.alpn_protocols = vec![HTTP_1_1.to_vec()];
            Ok(Arc::new(config))
        };
        self.client.get_or_init(build).clone()
    }
}

pub(super) fn check_file(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Err(Error::invalid(format!("{} is not a regular file", path.display())));
    }
    read(path).map(drop)
}

pub(super) fn pem(certificate: &Certificate) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

pub(super) fn tls_error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::os("set up TLS", std::io::Error::other(cause))
}

/// PEM, or the single binary certificate that Windows exports.
fn read(path: &Path) -> Result<Vec<Certificate>> {
    let is_valid = |found: &Certificate| RootCertStore::empty().add(found.clone()).is_ok();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_DER).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read", path, cause))?;
    if let Some(binary) = Some(Certificate::from(bytes)).filter(is_valid) {
        return Ok(vec![binary]);
    }
    let text = read_settings(path)?;
    // Files that were joined have a byte-order mark before each part.
    let lines = text.lines().map(|line| line.trim_matches([' ', '\t', '\u{feff}']));
    let text = lines.collect::<Vec<_>>().join("\n");
    let found: Result<Vec<_>, _> = Certificate::pem_slice_iter(text.as_bytes()).collect();
    let problem = match found {
        Ok(found) if found.iter().any(is_valid) => return Ok(found),
        Ok(found) if found.is_empty() => "holds no certificate",
        _ => "holds a damaged certificate",
    };
    Err(Error::invalid(format!("{} {problem}", path.display())))
}
