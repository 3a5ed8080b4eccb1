//! Each of a server's tenants has a state folder of its own, inside the server's.

use belljar_base::name;
use belljar_wire::Result;

use super::Store;
use crate::folders::{TENANTS_FOLDER, names_in};

impl Store {
    pub fn of_tenant(&self, tenant: &str) -> Result<Self> {
        name::check("a tenant's name", tenant)?;
        Ok(Self { root: self.root.join(TENANTS_FOLDER).join(tenant) })
    }

    /// Those that have stored something, in order.
    pub fn tenants(&self) -> Result<Vec<String>> {
        names_in(&self.root.join(TENANTS_FOLDER))
    }
}
