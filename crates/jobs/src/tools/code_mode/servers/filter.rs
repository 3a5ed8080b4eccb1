//! Which of a server's tools its entry lets programs call.

use belljar_wire::{Error, Result};
use globset::{Glob, GlobMatcher};

#[derive(Default)]
pub struct ToolFilter {
    /// A tool must be in each of these.
    included: Vec<Vec<GlobMatcher>>,
    excluded: Vec<GlobMatcher>,
}

impl ToolFilter {
    pub fn include(&mut self, names: &[String]) -> Result<()> {
        matchers(names).map(|list| self.included.push(list))
    }

    pub fn exclude(&mut self, names: &[String]) -> Result<()> {
        matchers(names).map(|list| self.excluded.extend(list))
    }

    pub fn admits(&self, tool: &str) -> bool {
        let is_in = |list: &Vec<GlobMatcher>| list.iter().any(|name| name.is_match(tool));
        self.included.iter().all(is_in) && !is_in(&self.excluded)
    }

    /// A name that is misspelt would leave the tool that was meant within reach.
    pub fn check_against(&self, tools: &[&str]) -> Result<()> {
        match self.excluded.iter().find(|name| !tools.iter().any(|tool| name.is_match(tool))) {
            Some(name) => {
                let error = Error::invalid(format!("it has no tool {} to exclude", name.glob()));
                Err(error.with_hint(format!("it has {}", tools.join(", "))))
            }
            None => Ok(()),
        }
    }
}

fn matchers(names: &[String]) -> Result<Vec<GlobMatcher>> {
    let globs = names.iter().map(|name| Ok(Glob::new(name)?.compile_matcher()));
    globs.collect::<Result<_, globset::Error>>().map_err(|cause| Error::invalid(cause.to_string()))
}
