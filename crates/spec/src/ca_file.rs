//! The files that `--ca-file` names.

use std::io::Read;
use std::path::Path;

use belljar_base::text::read_settings;
use belljar_wire::{Error, Result};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const LARGEST_DER: u64 = 64 << 10;

pub type Certificate = CertificateDer<'static>;

pub fn check(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Err(Error::invalid(format!("{} is not a regular file", path.display())));
    }
    read(path).map(drop)
}

/// PEM, or the single binary certificate that Windows exports.
pub fn read(path: &Path) -> Result<Vec<Certificate>> {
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
