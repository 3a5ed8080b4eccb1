//! Releases of apps and workers. This runs in a helper.

use belljar_wire::Result;
use belljar_wire::blocking::Connection;
use belljar_wire::release::ReleaseCall;

use crate::files::Scope;

pub fn answer(call: ReleaseCall, _scope: &Scope<'_>, _caller: &mut Connection) -> Result<()> {
    match call {}
}
