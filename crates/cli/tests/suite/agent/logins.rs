//! Keys, gateways and subscriptions.

use serde_json::json;

use super::{
    GATEWAY, KEY, agent, assert_never_stored, set, with_model, with_stand_ins, write_home,
};
use crate::support::World;

for_each_user!(the_key_reaches_the_models_host_alone_and_a_gateway_takes_its_place);

/// Shell text that succeeds if the model's server gets a request there.
fn call(url: &str, key: &str) -> String {
    format!(
        "curl -fsSo /dev/null -H \"x-api-key: ${key}\" -d '{{\"model\":\"m\"}}' {url}/v1/messages"
    )
}

fn the_key_reaches_the_models_host_alone_and_a_gateway_takes_its_place(world: World) {
    with_model(with_stand_ins(world), |world, model| {
        set(world, "ANTHROPIC_API_KEY", KEY);
        let works = |world: &World, url| {
            agent(world, &["claude", "--name", "a"], &call(url, "ANTHROPIC_API_KEY")).status == 0
        };
        let all = |world: &World| {
            ["https://api.anthropic.com", "https://api.openai.com", GATEWAY]
                .map(|url| works(world, url))
        };
        assert_eq!((all(world), model.last_key()), ([true, false, false], json!(KEY)));
        set(world, "ANTHROPIC_BASE_URL", GATEWAY);
        assert_eq!((all(world), model.last_key()), ([false, false, true], json!(KEY)));
        assert_eq!(model.requests().len(), 2);

        let inside = agent(world, &["claude"], "env | tee ~/variables").ok();
        assert!(inside.contains(GATEWAY) && !inside.contains(KEY), "{inside}");
        assert_never_stored(world, KEY);
    });
}

#[test]
fn a_subscriptions_token_stays_outside_and_the_newest_is_used() {
    with_model(with_stand_ins(World::new()), |world, model| {
        let log_in = |token: &str, end: u64| {
            let login = json!({ "accessToken": token, "refreshToken": "made-up-renewal", "expiresAt": end });
            write_home(world, ".claude/.credentials.json", json!({ "claudeAiOauth": login }));
            agent(world, &["claude"], &call("https://api.anthropic.com", "CLAUDE_CODE_OAUTH_TOKEN"))
        };
        for token in ["made-up-first", "made-up-second"] {
            log_in(token, u64::MAX >> 12).ok();
            assert_eq!(model.last_key(), token);
        }
        assert_never_stored(world, "made-up-");
        assert_eq!(world.host("ls ../state/secrets/*/value-* | wc -l").ok(), "1");
        log_in("made-up-old", 1).fails_with("has expired");
    });
}

#[test]
fn a_gateway_needs_no_key_and_a_key_can_come_from_the_options() {
    with_model(with_stand_ins(World::new()), |world, model| {
        let script = call("$ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY");
        let gateway = format!("ANTHROPIC_BASE_URL={GATEWAY}");
        agent(world, &["opencode", "-e", &gateway], &script).ok();
        assert!(model.last_key().as_str().unwrap().ends_with("placeholder"));

        world.write(world.outside("key"), KEY);
        let secret = "ANTHROPIC_API_KEY@127.0.0.1:8800=../key";
        agent(world, &["claude", "-e", &gateway, "--secret", secret], &script).ok();
        assert_eq!(model.last_key(), KEY);
    });
}

#[test]
fn a_key_that_is_missing_or_cannot_stay_outside_is_refused_with_the_fix() {
    let mut world = with_stand_ins(World::new());
    agent(&world, &["codex"], "true").fails_with("set CODEX_API_KEY or OPENAI_API_KEY, or log in");
    set(&mut world, "ANTHROPIC_API_KEY", KEY);
    let refused = |options: &[&str]| agent(&world, &[&["claude"], options].concat(), "true");
    refused(&["--network", "host"]).fails_with("--env ANTHROPIC_API_KEY");
    refused(&["-e", "ANTHROPIC_BASE_URL=http://example.com"]).fails_with("plain HTTP");
    refused(&["-e", "ANTHROPIC_BASE_URL=https://me:pw@example.com"]).fails_with("password");
    refused(&["-e", "ANTHROPIC_BASE_URL=example.com"]).fails_with("ANTHROPIC_BASE_URL: ");
    refused(&["--provider", "local"]).fails_with("isolation");
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");

    let options = ["claude", "--network", "host", "-e", "ANTHROPIC_API_KEY"];
    assert_eq!(agent(&world, &options, "echo $ANTHROPIC_API_KEY").ok(), KEY);
}

#[test]
fn a_login_that_must_go_inside_is_announced_and_leaves_when_there_is_a_key() {
    let mut world = with_stand_ins(World::new());
    write_home(&world, ".gemini/oauth_creds.json", json!({ "refresh_token": "made-up" }));
    let run = agent(&world, &["gemini"], "cat ~/.gemini/oauth_creds.json");
    assert!(run.ok().contains("made-up") && run.stderr.contains("can read your login"), "{run:?}");
    set(&mut world, "GEMINI_API_KEY", KEY);
    agent(&world, &["gemini"], "cat ~/.gemini/oauth_creds.json").fails_with("No such file");
}
