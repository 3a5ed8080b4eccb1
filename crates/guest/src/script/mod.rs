//! Code Mode programs. This runs in a helper.

use belljar_wire::Result;
use belljar_wire::blocking::Connection;
use belljar_wire::script::ScriptCall;

use crate::files::Scope;

pub fn answer(call: ScriptCall, _scope: &Scope<'_>, _caller: &mut Connection) -> Result<()> {
    match call {}
}
