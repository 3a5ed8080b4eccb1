//! The highest limits that a sandbox may have.

use belljar::options::Rule;
use belljar::units::Time;
use belljar::{Error, ErrorCode, Options, Result, SandboxSpec};
use serde_json::Value;

use super::judge::rule;

pub struct Highest {
    /// As the library spells them.
    limits: Options,
    /// As the operator did.
    written: Options,
}

impl Highest {
    pub fn new(written: Options) -> Result<Self> {
        let limits = SandboxSpec::from_options(written.clone())?.options()?;
        if let Some(name) = limits.keys().find(|name| rule(name) != Some(Rule::Limit)) {
            return Err(Error::invalid(format!("{name} is not a limit")));
        }
        let written = written.into_iter().map(|(name, value)| (name.replace('-', "_"), value));
        Ok(Self { limits, written: written.collect() })
    }

    /// A limit that nobody sets is at its highest.
    pub fn as_defaults(&self) -> Result<SandboxSpec> {
        SandboxSpec::from_options(self.limits.clone())
    }

    pub fn judge(&self, name: &str, value: &Value) -> Result<()> {
        let Some(highest) = self.limits.get(name) else { return Ok(()) };
        if amount(value).zip(amount(highest)).is_some_and(|(value, highest)| value <= highest) {
            return Ok(());
        }
        let highest = self.written[name].to_string().replace('"', "");
        let message = format!("the server's policy needs {name} to be at most {highest}");
        Err(Error::new(ErrorCode::PermissionDenied, message))
    }

    pub fn of(&self, name: &str) -> Option<f64> {
        amount(self.limits.get(name)?)
    }

    pub fn require_all(&self, options: &Options) -> Result<()> {
        let mut missing = self.limits.keys().filter(|name| !options.contains_key(*name));
        missing.try_for_each(|name| self.judge(name, &Value::Null))
    }
}

pub fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| Some(value.as_str()?.parse::<Time>().ok()?.0.as_secs_f64()))
}
