//! Each of a server's tenants has a state folder of its own, inside the server's.

use std::fs::OpenOptions;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use belljar_base::name;
use belljar_wire::{Error, Result};

use super::Store;
use crate::folders::{TENANTS_FOLDER, landlord, make_private, names_in};

impl Store {
    pub fn of_tenant(&self, tenant: &str) -> Result<Self> {
        name::check("a tenant's name", tenant)?;
        Ok(Self { root: self.root.join(TENANTS_FOLDER).join(tenant), roll: Default::default() })
    }

    /// Those that have stored something, in order.
    pub fn tenants(&self) -> Result<Vec<String>> {
        names_in(&self.root.join(TENANTS_FOLDER))
    }
}

/// For a tenant's state folder, a small number that no other tenant of that server has.
pub fn tenant_number(state: &Path) -> Result<Option<u32>> {
    let Some((server, tenant)) = landlord(state).zip(state.file_name()) else { return Ok(None) };
    make_private(server)?;
    let path = server.join("tenant-numbers");
    line_of(&path, tenant.as_encoded_bytes()).map_err(|cause| Error::io("write", &path, cause))
}

/// Lines are only appended and the first match counts, so no lock is needed.
fn line_of(path: &Path, name: &[u8]) -> io::Result<Option<u32>> {
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    loop {
        let mut lines = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut lines))?;
        match lines.split(|byte| *byte == b'\n').position(|line| line == name) {
            Some(number) => return Ok(u32::try_from(number).ok()),
            None => file.write_all(&[name, b"\n"].concat())?,
        }
    }
}
