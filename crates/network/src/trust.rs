//! The certificate authorities that the keeper and the sandbox's programs trust.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use belljar_base::locked;
use belljar_spec::ca_file;
use belljar_wire::{Error, Result};
use rustls::ClientConfig;

use crate::tls::{Certificate, client_trusting, host_authorities};

/// The names of the protocols in TLS, the preferred one first.
pub(super) const HTTP_1: &[&[u8]] = &[b"http/1.1", b"http/1.0"];
pub(super) const HTTP_2: &[&[u8]] = &[b"h2"];

/// Read once for each start of the sandbox, and only if it has a host to reach.
#[derive(Default)]
pub(super) struct Cache(Mutex<Option<Arc<Trust>>>);

pub(super) struct Trust {
    authorities: Vec<Certificate>,
    client: OnceLock<Result<ClientConfig>>,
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

    pub fn authorities(&self) -> &[Certificate] {
        &self.authorities
    }

    /// For the keeper's own connections to hosts that have a secret.
    pub fn client(&self, protocols: &[&[u8]]) -> Result<Arc<ClientConfig>> {
        let build = || client_trusting(self.authorities.clone()).map_err(tls_error);
        let mut config = self.client.get_or_init(build).clone()?;
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        Ok(Arc::new(config))
    }
}

pub(super) fn tls_error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::os("set up TLS", std::io::Error::other(cause))
}
