//! TLS on the host, and the certificate authorities that the host trusts.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use belljar_wire::network::SYSTEM_BUNDLES;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};

/// How programs are told of a file of authorities, inside and on the host.
pub const VARIABLES: [&str; 15] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HEX_CACERTS_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "PERL_LWP_SSL_CA_FILE",
];

pub type Certificate = CertificateDer<'static>;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and links statically"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn client_trusting(authorities: Vec<Certificate>) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    let builder = ClientConfig::builder_with_provider(crypto());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// The system's store names each certificate several times, and the variables often name the store.
/// This is on the path of a start, so it reads each file once.
pub fn host_authorities() -> Vec<Certificate> {
    let named = |name: &str| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let is_whole_store = |bundle: &PathBuf| {
        bundle.is_file()
            && named("SSL_CERT_FILE").is_none_or(|file| file == *bundle)
            && named("SSL_CERT_DIR").is_none_or(|folder| Some(&*folder) == bundle.parent())
    };
    let bundle = SYSTEM_BUNDLES.map(PathBuf::from).into_iter().find(is_whole_store);
    let mut found =
        if bundle.is_some() { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
    let files: BTreeSet<_> = VARIABLES.into_iter().filter_map(named).chain(bundle).collect();
    // A program on the host would ignore a broken file too.
    let load = |file: &PathBuf| rustls_native_certs::load_certs_from_paths(Some(file), None).certs;
    found.extend(files.iter().flat_map(load));
    found
}
