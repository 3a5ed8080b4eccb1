//! The certificate authorities that the keeper and the sandbox's programs trust.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_base::locked;
use belljar_spec::ca_file;
use belljar_wire::{Error, Result};
use rustls::ClientConfig;

use crate::tls::{Certificate, client_trusting, host_authorities};

pub(super) const HTTP_1_1: &[u8] = b"http/1.1";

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

    pub fn get(&self, ca_files: &[PathBuf]) -> Result<Arc<Trust>> {
        let mut cached = locked(&self.0);
        match &*cached {
            Some(trust) => Ok(trust.clone()),
            None => Ok(cached.insert(Arc::new(Trust::load(ca_files)?)).clone()),
        }
    }
}

impl Trust {
    fn load(ca_files: &[PathBuf]) -> Result<Self> {
        let mut authorities = host_authorities();
        for file in ca_files {
            authorities.extend(ca_file::read(file).map_err(|error| error.context("--ca-file"))?);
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

pub(super) fn pem(certificate: &Certificate) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

pub(super) fn tls_error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::os("set up TLS", std::io::Error::other(cause))
}
