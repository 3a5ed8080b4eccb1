//! The certificate authority that only one sandbox trusts.

use std::sync::Arc;

use belljar_wire::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::tls::{Certificate, crypto};
use crate::trust::tls_error;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(super) fn new(sandbox: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::OrganizationName, "Belljar");
        params.distinguished_name.push(DnType::CommonName, sandbox);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate().map_err(tls_error)?;
        CertifiedIssuer::self_signed(params, key).map(Self).map_err(tls_error)
    }

    pub fn certificate(&self) -> &Certificate {
        self.0.der()
    }

    /// What the keeper needs to answer as `host`.
    pub fn server_for(&self, host: &str, protocols: &[&[u8]]) -> Result<Arc<ServerConfig>> {
        let mut params = CertificateParams::new([host.to_owned()]).map_err(tls_error)?;
        params.distinguished_name.push(DnType::CommonName, "Belljar keeper");
        // Python verifies strictly, and wants all of these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate().map_err(tls_error)?;
        let chain = vec![params.signed_by(&key, &self.0).map_err(tls_error)?.der().clone()];

        let builder = ServerConfig::builder_with_provider(crypto());
        let builder = builder.with_safe_default_protocol_versions().map_err(tls_error)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let mut config =
            builder.with_no_client_auth().with_single_cert(chain, key).map_err(tls_error)?;
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        // Each connection has a configuration of its own, so none could be resumed.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}
