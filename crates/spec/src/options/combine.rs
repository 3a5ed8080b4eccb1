//! Lays one spec over another. It works on their JSON, so a new option needs no code here.

use belljar_wire::{Error, Result};
use serde_json::Value;

use super::SandboxSpec;
use crate::{Declaration, Mapping, Options};

const HIDDEN: &str = "<hidden>";
/// What Belljar derives from the options, and no user sets.
const UNNAMED: [&str; 2] = ["sealed", "spellings"];

impl SandboxSpec {
    /// Every option by its name, set or not.
    pub fn all_options(&self) -> Result<Options> {
        match serde_json::to_value(self) {
            Ok(Value::Object(options)) => Ok(options),
            _ => Err(Error::invalid("a path in the sandbox's options is not UTF-8")),
        }
    }

    /// The options that are set.
    pub fn options(&self) -> Result<Options> {
        let mut options = self.all_options()?;
        options.retain(|_, value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(table) => !table.is_empty(),
            other => !other.is_null(),
        });
        Ok(options)
    }

    /// Lists and tables grow; any other option of `newer` replaces this one's.
    pub fn overlaid_with(&self, newer: &Self) -> Result<Self> {
        let mut options = self.without_rivals_of(newer).all_options()?;
        for (name, value) in newer.options()? {
            match (options.entry(name).or_insert(Value::Null), value) {
                (Value::Object(table), Value::Object(more)) => table.extend(more),
                (Value::Array(items), Value::Array(mut more)) => {
                    more.retain(|item| !items.contains(item));
                    items.extend(more);
                }
                (old, new) => *old = new,
            }
        }
        Self::from_whole(options)
    }

    /// The first option of `wanted` that this spec does not have already, as its flag.
    pub fn first_difference(&self, wanted: &Self) -> Result<Option<String>> {
        let mut own = self.clone();
        own.overlay.get_or_insert(false);
        own.read_only.get_or_insert(false);
        own.ask.get_or_insert(false);
        own.allow_nesting.get_or_insert(false);
        own.network.get_or_insert(crate::Network::Off);
        let (before, after) = (own.all_options()?, own.overlaid_with(wanted)?.all_options()?);
        let mut given = wanted.options()?.into_iter().map(|(name, _)| name);
        let differing = given
            .find(|name| !UNNAMED.contains(&name.as_str()) && before.get(name) != after.get(name));
        Ok(differing.map(|name| format!("--{}", name.replace('_', "-"))))
    }

    /// Drops what `newer` replaces under another option's name.
    fn without_rivals_of(&self, newer: &Self) -> Self {
        let mut own = self.clone();
        if newer.workspace.is_some() || newer.no_workspace == Some(true) {
            (own.workspace, own.no_workspace) = (None, None);
        }
        let is_taken = |old: &Mapping| {
            newer.read.iter().chain(&newer.write).any(|new| new.inside == old.inside)
        };
        own.drop_secrets_replaced_by(newer);
        own.read.retain(|old| newer.read.contains(old) || !is_taken(old));
        own.write.retain(|old| newer.write.contains(old) || !is_taken(old));
        own
    }

    /// The options that are set, with the values of variables hidden.
    pub fn shown_options(&self) -> Result<Options> {
        let mut options = self.options()?;
        options.retain(|name, _| !UNNAMED.contains(&name.as_str()));
        if let Some(Value::Object(variables)) = options.get_mut("env") {
            variables.values_mut().for_each(|value| *value = HIDDEN.into());
        }
        Ok(options)
    }

    /// Only the options that `is_kept` picks.
    pub fn only(&self, is_kept: impl Fn(&Declaration) -> bool) -> Result<Self> {
        let mut options = self.options()?;
        options.retain(|name, _| Self::declared(name).is_some_and(&is_kept));
        Self::from_whole(options)
    }

    pub(super) fn from_whole(options: Options) -> Result<Self> {
        serde_json::from_value(options.into())
            .map_err(|cause| Error::invalid(format!("the options do not combine: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Network;

    #[test]
    fn newer_options_win_and_the_rest_are_kept() {
        let old = SandboxSpec::new().workspace("/a").env("A", "1").env("B", "1").read("/r", "/r");
        let new = SandboxSpec::new().no_workspace().env("B", "2").write("/r", "/r");
        let both = SandboxSpec::new().no_workspace().env("A", "1").env("B", "2").write("/r", "/r");
        assert_eq!(old.overlaid_with(&new).unwrap(), both);
    }

    #[test]
    fn only_an_option_that_is_given_and_differs_is_a_difference() {
        let own = SandboxSpec::new().workspace("/a").env("A", "1").env("B", "2").hide("x");
        let difference = |wanted| own.first_difference(&wanted).unwrap();
        assert_eq!(difference(SandboxSpec::new().env("B", "2").network(Network::Off)), None);
        assert_eq!(difference(SandboxSpec::new().env("B", "3")).unwrap(), "--env");
        assert_eq!(difference(SandboxSpec::new().no_workspace()).unwrap(), "--no-workspace");
    }
}
