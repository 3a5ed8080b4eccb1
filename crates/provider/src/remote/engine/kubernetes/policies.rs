//! Network policies add up, so any that lets traffic through undoes a sandbox's own.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::core::{Selector, SelectorExt};

/// Whether a policy allows a pod with these labels any connection, in or out.
pub(super) fn opens(policy: &NetworkPolicy, labels: &BTreeMap<String, String>) -> bool {
    let Some(spec) = &policy.spec else { return false };
    let allows = |kind: &str, rules: usize| {
        rules > 0
            && spec.policy_types.as_ref().is_none_or(|kinds| kinds.iter().any(|it| it == kind))
    };
    let selector = Selector::try_from(spec.pod_selector.clone().unwrap_or_default());
    // One that cannot be understood may select anything.
    selector.ok().is_none_or(|selector| selector.matches(labels))
        && (allows("Egress", spec.egress.iter().flatten().count())
            || allows("Ingress", spec.ingress.iter().flatten().count()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn opens_red(spec: Value) -> bool {
        let policy = serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap();
        opens(&policy, &[("team".to_owned(), "red".to_owned())].into())
    }

    #[test]
    fn a_policy_opens_a_pod_only_if_it_selects_it_and_has_a_rule_in_force() {
        let among = |operator| json!({ "matchExpressions": [{ "key": "team", "operator": operator, "values": ["red"] }] });
        let of = |team| json!({ "matchLabels": { "team": team } });
        for (selector, is_selected) in [
            (json!({}), true),
            (of("red"), true),
            (of("blue"), false),
            (among("In"), true),
            (among("NotIn"), false),
        ] {
            for (rules, kind) in [("egress", "Egress"), ("ingress", "Ingress")] {
                let spec = json!({ "podSelector": selector, "policyTypes": [kind], rules: [{}] });
                assert_eq!(opens_red(spec), is_selected, "{selector} {kind}");
            }
        }
        assert!(!opens_red(json!({ "policyTypes": ["Ingress", "Egress"], "egress": [] })));
        assert!(!opens_red(json!({ "policyTypes": ["Ingress"], "egress": [{}] })));
    }
}
