//! Whether a sandbox with these options can do something.

use belljar_wire::{Capability, Error, ErrorCode, Result};

use super::DECLARED;
use super::declaration::Support;
use crate::{Declaration, Provider, SandboxSpec};

impl SandboxSpec {
    /// Refuses a sandbox that is wanted for a command before it is made, rather than afterwards.
    pub fn check_can_run(&self, in_terminal: bool) -> Result<()> {
        self.require(Capability::Exec, "running a command")?;
        if in_terminal { self.require(Capability::Pty, "a terminal") } else { Ok(()) }
    }

    pub fn supports(&self, capability: Capability) -> bool {
        self.chosen_provider().has(capability) && self.withholder(capability).is_none()
    }

    /// `needed_by` is what the user asked for, such as "--hide" or "running a command".
    pub fn require(&self, capability: Capability, needed_by: &str) -> Result<()> {
        if self.supports(capability) {
            return Ok(());
        }
        let provider = self.chosen_provider();
        let message = format!(
            "{needed_by} needs the capability {capability}, which this {provider} sandbox lacks"
        );
        let error = Error::new(ErrorCode::FeatureNotSupported, message)
            .with_provider(provider.to_string())
            .with_capability(capability);
        Err(match self.withholder(capability) {
            Some(withheld) => error.with_hint(format!("it was made with --without {withheld}")),
            None if Provider::Native.has(capability) => {
                error.with_hint("the native provider has it")
            }
            None => error,
        })
    }

    /// Withholding `exec` would mean nothing if programs could still be spawned.
    fn withholder(&self, capability: Capability) -> Option<Capability> {
        let runs_programs = matches!(capability, Capability::Processes | Capability::Pty);
        let covers = |withheld: &Capability| {
            *withheld == capability || runs_programs && *withheld == Capability::Exec
        };
        self.without.iter().copied().find(covers)
    }

    /// Refuses each option that the provider would not carry out.
    pub fn check_support(&self) -> Result<()> {
        self.needs().try_for_each(|(capability, option)| self.require(capability, &option))?;
        let provider = self.chosen_provider();
        for option in self.given() {
            if let Support::Only(providers) = option.support
                && !providers.contains(&provider)
            {
                let message = format!("{} means nothing to the {provider} provider", option.flag());
                let hint = format!("it goes with --provider {}", providers[0]);
                return Err(Error::invalid(message).with_hint(hint));
            }
        }
        Ok(())
    }

    /// The capabilities that these options need, each with the option that needs it.
    pub(super) fn needs(&self) -> impl Iterator<Item = (Capability, String)> {
        self.given().filter_map(|option| match option.support {
            Support::With(capability) => Some((capability, option.flag())),
            Support::WithIf(capability, usage, is_used) => {
                is_used(self).then(|| (capability, usage.to_owned()))
            }
            Support::Everywhere | Support::Only(_) => None,
        })
    }

    fn given(&self) -> impl Iterator<Item = &'static Declaration> {
        DECLARED.iter().filter(|option| (option.is_set)(self))
    }
}
