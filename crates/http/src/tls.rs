//! The server's certificate, which is read again when it has been renewed.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use belljar::{Error, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::locked;

type Stamp = [Option<(u64, i64, i64)>; 2];

pub struct Tls {
    /// The chain and the key.
    files: [PathBuf; 2],
    current: Mutex<(Stamp, TlsAcceptor)>,
}

impl Tls {
    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        let files = [chain.to_owned(), key.to_owned()];
        Ok(Self { current: Mutex::new((stamp(&files), load(&files)?)), files })
    }

    pub(crate) async fn accept<S>(&self, stream: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        self.acceptor().accept(stream).await
    }

    fn acceptor(&self) -> TlsAcceptor {
        let (mut current, now) = (locked(&self.current), stamp(&self.files));
        if current.0 != now {
            current.0 = now;
            match load(&self.files) {
                Ok(renewed) => current.1 = renewed,
                Err(error) => tracing::warn!(cause = error.message(), "the old certificate stays"),
            }
        }
        current.1.clone()
    }
}

fn stamp(files: &[PathBuf; 2]) -> Stamp {
    files
        .each_ref()
        .map(|file| file.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())))
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but links statically")]
fn load([chain, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let wrong = |file: &Path, cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot use {} for TLS: {cause}", file.display()))
    };
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates: Vec<_> = certificates.map_err(|cause| wrong(chain, &cause))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| wrong(key, &cause))?;
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(certificates, private)
            });
    Ok(Arc::new(config.map_err(|cause| wrong(chain, &cause))?).into())
}
