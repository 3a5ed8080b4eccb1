//! Tells a sandbox's programs which certificate authorities to trust, each in the way that it reads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belljar_spec::SandboxSpec;
use belljar_wire::network::{AUTHORITIES_FILE, JAVA_STORE_FILE, Settings};
use sha1::{Digest, Sha1};

use crate::tls::{Certificate, VARIABLES};

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// `has_own` says that some of them are this sandbox's alone.
pub fn offer(settings: &mut Settings, spec: &SandboxSpec, all: &[&Certificate], has_own: bool) {
    if all.is_empty() {
        return;
    }
    let given = |name: &str| spec.env.iter().rfind(|own| own.name == name);
    let unset = VARIABLES.iter().filter(|name| given(name).is_none());
    settings.variables.extend(unset.map(|name| (name.to_string(), AUTHORITIES_FILE.to_owned())));
    settings.authorities = Some(all.iter().map(|certificate| pem(certificate)).collect());
    // Java announces the variable on stderr, so it keeps its own store where that will do.
    if has_own {
        let own = given(JAVA_OPTIONS).and_then(|own| own.value.as_deref()).unwrap_or_default();
        let options = format!("-Djavax.net.ssl.trustStore={JAVA_STORE_FILE} {own}");
        settings.variables.push((JAVA_OPTIONS.to_owned(), options.trim_end().to_owned()));
        settings.java_store = Some(STANDARD.encode(java_store(all)));
    }
}

fn pem(certificate: &Certificate) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

/// In the JKS format, which every Java reads without a password.
fn java_store(certificates: &[&Certificate]) -> Vec<u8> {
    const MAGIC: u32 = 0xFEED_FEED;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let added_at = 0_u64;
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("authority-{number}")));
        store.extend(added_at.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(certificate);
    }
    // A program that gives the customary password checks this digest, whose salt the format fixes.
    let password: Vec<_> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest = Sha1::new().chain_update(password).chain_update("Mighty Aphrodite");
    store.extend(digest.chain_update(&store).finalize());
    store
}
