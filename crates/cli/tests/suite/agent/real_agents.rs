//! The agents themselves, which `scripts/test agents` installs in `BELLJAR_TEST_AGENTS`.

use serde_json::json;

use super::{GATEWAY, KEY, Model, assert_never_stored, set, with_model, write_home};
use crate::support::{User, World, skip};

const TASK: &str = "Mend calc.py";
const INSTRUCTIONS: &str = "Always mention the walrus.";
const FAR_FUTURE_MS: u64 = 1 << 42;
/// It leaves all that a program inside can read of the agent's variables, to be searched for the key.
const CHECK: &str = "cat /proc/*/environ >~/variables 2>/dev/null
python3 -B -c 'import calc; assert calc.add(2, 3) == 5' && echo passed >result";

/// A repository whose test fails.
fn with_project(agent: &str, user: User, test: impl FnOnce(&mut World, &Model) + Send) {
    let folder = std::env::var("BELLJAR_TEST_AGENTS").unwrap_or_default();
    if !std::path::Path::new(&folder).join(agent).is_file() {
        return skip(&format!("{agent} is not installed: run `scripts/test agents`"));
    }
    let Some(mut world) = World::of(user) else { return };
    set(&mut world, "PATH", &format!("{folder}:/usr/local/bin:/usr/bin:/bin"));
    world.write("calc.py", "def add(a, b):\n    return a - b\n");
    world.write("check.sh", CHECK);
    write_home(&world, ".gitconfig", "[user]\nname = Test\nemail = test@example.com");
    world.host("git init -q; git add .; git commit -qm Begin").ok();
    with_model(world, test);
}

/// Returns all that the model was sent.
#[track_caller]
fn mends(world: &World, model: &Model, arguments: &[&str]) -> String {
    let run = world.belljar(&[&["agent", arguments[0], "--"], &arguments[1..]].concat());
    run.ok();
    let committed = world.host("git show HEAD:calc.py; cat result || true").ok();
    assert!(committed.ends_with("return a + b\npassed"), "{committed}: {run:#?}");
    // OpenCode also wants a package for plugins, which the user should hear of.
    let announced = if arguments[0] == "opencode" { "opencode.ai" } else { "belljar: denied" };
    assert!(!run.stderr.contains(announced), "{run:#?}");

    let requests = model.requests();
    let asked: Vec<_> =
        requests.iter().filter(|it| it["body"].to_string().contains(TASK)).collect();
    assert!(!asked.is_empty() && asked.iter().all(|it| it["key"] == KEY));
    assert!(world.host("cat ../state/sandboxes/*/data/home/variables").ok().contains("HOME="));
    assert_never_stored(world, "made-up-");
    json!(asked).to_string()
}

fn claude_with_a_key(user: User) {
    with_project("claude", user, |world, model| {
        set(world, "ANTHROPIC_API_KEY", KEY);
        set(world, "ANTHROPIC_BASE_URL", GATEWAY);
        write_home(world, ".claude/CLAUDE.md", INSTRUCTIONS);
        assert!(mends(world, model, &["claude", "-p", TASK]).contains(INSTRUCTIONS));
        world.belljar(&["agent", "claude", "--", "--continue", "-p", "Go on"]).ok();
        let resumed = model.requests().pop().unwrap().to_string();
        assert!(resumed.contains(TASK) && resumed.contains("Go on"));
    });
}

#[test]
fn claude_mends_tests_commits_and_resumes_as_root() {
    claude_with_a_key(User::Root);
}

#[test]
fn claude_works_with_a_subscription() {
    with_project("claude", User::Root, |world, model| {
        let login = json!({ "accessToken": KEY, "refreshToken": "made-up-renewal", "expiresAt": FAR_FUTURE_MS });
        write_home(world, ".claude/.credentials.json", json!({ "claudeAiOauth": login }));
        mends(world, model, &["claude", "-p", TASK]);
    });
}

#[test]
fn codex_mends_tests_commits_and_resumes() {
    with_project("codex", User::Root, |world, model| {
        set(world, "OPENAI_API_KEY", KEY);
        set(world, "OPENAI_BASE_URL", &format!("{GATEWAY}/v1"));
        write_home(world, ".codex/AGENTS.md", INSTRUCTIONS);
        write_home(world, ".codex/config.toml", "model = 'mock'\nsandbox_mode = 'read-only'");
        assert!(mends(world, model, &["codex", "exec", TASK]).contains(INSTRUCTIONS));
        world.belljar(&["agent", "codex", "--", "exec", "resume", "--last", "Go on"]).ok();
        let resumed = model.requests().pop().unwrap().to_string();
        assert!(resumed.contains(TASK) && resumed.contains("Go on"));
    });
}

#[test]
fn codex_works_with_a_subscription() {
    with_project("codex", User::Root, |world, model| {
        let tokens = json!({ "access_token": KEY, "refresh_token": "made-up-renewal", "id_token": "made-up-id", "account_id": "account" });
        write_home(world, ".codex/auth.json", json!({ "tokens": tokens }));
        // The mock cannot read zstd.
        write_home(world, ".codex/config.toml", "features.enable_request_compression = false");
        mends(world, model, &["codex", "exec", "-m", "mock", TASK]);
    });
}

/// `scripts/test agents` installs these only on request.
mod others {
    use super::*;

    #[test]
    fn gemini_mends_tests_and_commits() {
        with_project("gemini", User::Ordinary, |world, model| {
            set(world, "GEMINI_API_KEY", KEY);
            set(world, "GOOGLE_GEMINI_BASE_URL", GATEWAY);
            write_home(world, ".gemini/GEMINI.md", INSTRUCTIONS);
            assert!(
                mends(world, model, &["gemini", "-m", "mock", "-p", TASK]).contains(INSTRUCTIONS)
            );
        });
    }

    #[test]
    fn gemini_works_with_a_subscription_that_is_inside() {
        with_project("gemini", User::Ordinary, |world, model| {
            let login = json!({ "access_token": "inside", "refresh_token": "inside", "expiry_date": FAR_FUTURE_MS });
            write_home(world, ".gemini/oauth_creds.json", login);
            world.belljar(&["agent", "gemini", "--", "-m", "mock", "-p", TASK]).ok();
            assert_eq!(
                (world.read("result"), model.last_key()),
                ("passed\n".into(), json!("inside"))
            );
        });
    }

    #[test]
    fn opencode_mends_tests_and_commits() {
        with_project("opencode", User::Ordinary, |world, model| {
            set(world, "ANTHROPIC_API_KEY", KEY);
            set(world, "ANTHROPIC_BASE_URL", &format!("{GATEWAY}/v1"));
            write_home(world, ".config/opencode/AGENTS.md", INSTRUCTIONS);
            write_home(
                world,
                ".config/opencode/opencode.json",
                json!({ "permission": { "bash": "ask" } }),
            );
            assert!(mends(world, model, &["opencode", "run", TASK]).contains(INSTRUCTIONS));
        });
    }

    #[test]
    fn opencode_works_with_a_subscription() {
        with_project("opencode", User::Ordinary, |world, model| {
            let login = json!({ "type": "oauth", "access": KEY, "refresh": "made-up-renewal", "expires": FAR_FUTURE_MS });
            write_home(world, ".local/share/opencode/auth.json", json!({ "openai": login }));
            mends(world, model, &["opencode", "run", TASK]);
        });
    }

    #[test]
    fn aider_mends_tests_and_commits() {
        with_project("aider", User::Ordinary, |world, model| {
            set(world, "ANTHROPIC_API_KEY", KEY);
            set(world, "ANTHROPIC_BASE_URL", GATEWAY);
            write_home(world, ".aider.conf.yml", "test-cmd: sh check.sh\nauto-test: true");
            mends(world, model, &["aider", "calc.py", "--message", TASK]);
        });
    }
}
