//! Which options can only take something away from a sandbox.

use belljar_wire::Result;
use serde_json::{Map, Value};

use crate::{Network, SandboxSpec};

/// The part of `spec` that narrows. An option that is not named here widens.
pub(super) fn only(spec: &SandboxSpec) -> SandboxSpec {
    let if_on = |switch: Option<bool>| switch.filter(|is_on| *is_on);
    SandboxSpec {
        without: spec.without.clone(),
        no_workspace: if_on(spec.no_workspace),
        overlay: if_on(spec.overlay),
        read_only: if_on(spec.read_only),
        // `!` could uncover what another file hides.
        hide: spec.hide.iter().filter(|pattern| !pattern.starts_with('!')).cloned().collect(),
        network: spec.network.filter(|network| *network == Network::Off),
        sealed: spec.sealed.clone(),
        ..with_lower_limits(SandboxSpec::new(), spec)
    }
}

/// Each option that does more than narrow.
pub(super) fn widening(spec: &SandboxSpec) -> Result<Map<String, Value>> {
    let (mut options, narrowing) = (spec.options()?, only(spec).options()?);
    options.retain(|name, value| narrowing.get(name) != Some(value));
    Ok(options)
}

/// Lays `inner` over `outer`, which keeps the limits that it has lower.
pub(super) fn tighter(outer: &SandboxSpec, inner: &SandboxSpec) -> Result<SandboxSpec> {
    Ok(with_lower_limits(outer.overlaid_with(inner)?, outer))
}

fn with_lower_limits(spec: SandboxSpec, other: &SandboxSpec) -> SandboxSpec {
    fn lower<T, K: PartialOrd>(one: Option<T>, other: Option<T>, key: fn(&T) -> K) -> Option<T> {
        one.into_iter().chain(other).reduce(|a, b| if key(&b) < key(&a) { b } else { a })
    }
    SandboxSpec {
        memory: lower(spec.memory, other.memory, |size| size.0),
        cpus: lower(spec.cpus, other.cpus, |count| *count),
        pids: lower(spec.pids, other.pids, |count| *count),
        disk: lower(spec.disk, other.disk, |size| size.0),
        ttl: lower(spec.ttl, other.ttl, |time| time.0),
        idle_timeout: lower(spec.idle_timeout, other.idle_timeout, |time| time.0),
        ..spec
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_widens_unless_it_is_declared_to_narrow() {
        let spec = SandboxSpec::new().hide("a").read_only(true).memory(1).network(Network::Off);
        assert_eq!(widening(&spec).unwrap(), Map::new());
        let spec = spec.hide("!b").overlay(false).network(Network::Host).log_size(1).image("i");
        let names: Vec<_> = widening(&spec).unwrap().into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["overlay", "hide", "network", "log_size", "image"]);
    }

    #[test]
    fn an_inner_file_lowers_a_limit_and_cannot_raise_one() {
        let (outer, inner) = (SandboxSpec::new().memory(5).pids(5), SandboxSpec::new().memory(9));
        assert_eq!(tighter(&outer, &inner.pids(2)).unwrap(), SandboxSpec::new().memory(5).pids(2));
    }
}
