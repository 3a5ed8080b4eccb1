//! Reading, searching and editing text for the agent tools. This runs in a helper.

use belljar_wire::Result;
use belljar_wire::blocking::Connection;
use belljar_wire::text::TextCall;

use crate::files::Scope;

pub fn answer(call: TextCall, _scope: &Scope<'_>, _caller: &mut Connection) -> Result<()> {
    match call {}
}
