use crate::Sandbox;

/// Describes a sandbox to the model that is to use its tools.
pub fn instructions(sandbox: &Sandbox) -> String {
    format!("The workspace is {}.", sandbox.workspace().display())
}
