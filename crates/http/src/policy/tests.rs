use serde_json::json;

use super::*;

fn options(value: Value) -> Options {
    value.as_object().unwrap().clone()
}

fn policy(text: &str) -> Policy {
    Policy::new(toml::from_str(text).unwrap(), Path::new("/"), Path::new("/nonexistent")).unwrap()
}

#[test]
fn an_option_without_a_rule_is_refused_at_every_stage() {
    let (policy, known) = (policy(""), options(json!({ "hide": ["a"] })));
    let added_later = options(json!({ "hide": ["a"], "device": ["/dev/kvm"] }));
    for judge in [Policy::judge_request, Policy::judge_whole, Policy::judge_sandbox] {
        judge(&policy, &known).unwrap();
        assert!(judge(&policy, &added_later).unwrap_err().message().contains("device"));
    }
    assert!(policy.judge_checkpoint(Some(added_later)).is_err());
    assert!(policy.judge_checkpoint(None).is_err());
}

#[test]
fn a_sandbox_without_a_limit_is_past_the_highest() {
    let policy = policy("highest.memory = '1G'");
    policy.judge_sandbox(&options(json!({ "memory": 1 << 30 }))).unwrap();
    assert!(policy.judge_sandbox(&Options::new()).is_err());
    policy.judge_checkpoint(Some(Options::new())).unwrap();
}

#[test]
fn a_choice_is_matched_exactly() {
    let policy = policy("[choices]\nvia = ['/usr/bin/env belljar guest']\nvolume-size = '1G'");
    policy.judge("via", "/usr/bin/env belljar guest").unwrap();
    policy.judge("volume_size", 1 << 30).unwrap();
    assert!(policy.judge("via", "/;true;/../usr/bin/env belljar guest").is_err());
}

#[test]
fn a_providers_own_default_passes_in_a_record_but_no_other_value_does() {
    let policy = policy("[choices]\nprovider = ['docker']\nimage = ['debian']");
    let asked = SandboxSpec::new().provider(belljar::Provider::Docker).image("debian");
    let mut record = belljar::options::with_provider_defaults(asked).unwrap().options().unwrap();
    policy.judge_whole(&record).unwrap();
    record["host"] = json!("tcp://docker.test:1");
    assert!(policy.judge_whole(&record).is_err());
}

#[test]
fn a_git_server_is_its_scheme_host_and_port() {
    let policy = policy("allow.git-servers = ['https://git.test', 'ssh://ssh.test/']");
    for repository in ["https://GIT.test:443/a/b.git", "git@ssh.test:a/b"] {
        policy.judge("repo", repository).unwrap();
    }
    for repository in [
        "http://git.test/a",
        "https://git.test:8443/a",
        "https://git.test.other.test/a",
        "https://git.test@other.test/a",
        "git@git.test:a",
        "git.test/a",
    ] {
        assert!(policy.judge("repo", repository).is_err(), "{repository}");
    }
}
