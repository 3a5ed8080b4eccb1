//! What the agent finds in its home.

use serde_json::json;

use super::{KEY, agent, assert_never_stored, offline_world, set, write_home};

#[test]
fn the_users_instructions_come_in_afresh_through_links_and_nothing_goes_back() {
    let world = offline_world();
    write_home(&world, "dotfiles/notes.md", "first");
    write_home(&world, "dotfiles/skill/SKILL.md", " skill");
    write_home(&world, ".claude/projects/other.jsonl", "another project's history");
    world.host("cd ~/.claude; mkdir skills; ln -s ../dotfiles/notes.md CLAUDE.md; ln -s ~/dotfiles/skill skills").ok();
    let script = "cd ~/.claude; cat CLAUDE.md skills/skill/* history projects/*; echo x >CLAUDE.md; echo ' kept' >history";
    assert_eq!(agent(&world, &["claude"], script).ok(), "first skill");
    assert_eq!(world.host("cat ~/dotfiles/notes.md; ls -A ~/.claude | wc -l").ok(), "first3");
    write_home(&world, "dotfiles/notes.md", "second");
    assert_eq!(agent(&world, &["claude"], script).ok(), "second skill kept");
}

#[test]
fn settings_come_in_without_credentials_and_follow_the_users_changes() {
    let world = offline_world();
    let env = json!({ "GITHUB_TOKEN": "made-up-token", "OTHER": KEY, "MAX_TOKENS": "9", "A_TOKEN": "${A}" });
    let saved = format!(
        "\u{feff}// mine\r\n{}",
        json!({ "model": "m", "env": env, "sandbox": { "enabled": true } })
    );
    let file = write_home(&world, ".claude/settings.json", &saved);
    let add = "cd ~/.claude; cat settings.json; sed -i '1a \"own\": 1,' settings.json";
    let inside = agent(&world, &["claude"], add).json();
    assert_eq!(inside["env"], json!({ "MAX_TOKENS": "9", "A_TOKEN": "${A}" }));
    assert_eq!(json!([inside["model"], inside["sandbox"]["enabled"]]), json!(["m", false]));
    assert_eq!(world.read(&file), saved);
    assert_never_stored(&world, "made-up-");

    world.write(&file, "{}");
    let inside =
        agent(&world, &["claude"], "cat ~/.claude/settings.json; echo { >~/.claude/settings.json")
            .json();
    assert_eq!(json!([inside["model"], inside["env"], inside["own"]]), json!([null, null, 1]));
    assert_eq!(
        agent(&world, &["claude"], "cat ~/.claude/settings.json").json()["sandbox"]["enabled"],
        false
    );
    world.write(&file, "{ oops");
    agent(&world, &["claude"], "true").fails_with(file.to_str().unwrap());
}

#[test]
fn a_key_stays_outside_in_whatever_form_the_settings_hold_it() {
    let world = offline_world();
    let harmless = json!({
        "env": { "ANTHROPIC_MODEL": "m", "AWS_REGION": "r", "SKIP_AUTH": "1", "A_KEY": "Bearer $A" },
        "deny": ["Read(./secrets/**)", "Bash(gh auth:*)"],
        "env_key": "OPENAI_API_KEY",
        "args": ["-y", "a", "--header", "Authorization: Bearer ${A}", "--port", "80", "-e", "A_KEY"],
    });
    let mut all = harmless.clone();
    let variables = [
        ("AWS_BEARER_TOKEN_BEDROCK", "made-up-a"),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-portkey-api-key: made-up-a"),
        ("OPENAPI_MCP_HEADERS", r#"{"Authorization": "Bearer made-up-a"}"#),
        ("GITHUB_PAT", "made-up-a"),
        ("OPENAI_KEY", "made-up-a"),
        ("DB_PASS", "1234"),
        ("UNHEARD_OF", "made-up-a"),
        ("B_TOKEN", "${B:-made-up-a}"),
        ("A_URL", "postgres://me:made-up-a@example.com"),
        ("B_URL", "https://example.com/?apiKey=made-up-a"),
    ];
    variables.iter().for_each(|(name, value)| all["env"][name] = json!(value));
    let arguments = "--api-key|made-up-a|--header|Authorization: Bearer made-up-a|-H|X-Own: made-up-a|\
        -e|OWN=made-up-a|sk-made-up-a|tool --token made-up-a";
    all["args"].as_array_mut().unwrap().extend(arguments.split('|').map(|it| json!(it)));
    write_home(&world, ".claude/settings.json", json!({ "own": all }));
    assert_eq!(agent(&world, &["claude"], "cat ~/.claude/settings.json").json()["own"], harmless);
    assert_never_stored(&world, "made-up-");
}

#[test]
fn settings_in_toml_and_yaml_lose_their_credentials_too() {
    let mut world = offline_world();
    let config = "model = 'm'\n[mcp_servers.a]\nargs = ['-v', '--api-key=made-up-a', '--key', 'made-up-e']\nenv = { API_KEY = 'made-up-b' }";
    let moved = write_home(&world, "elsewhere/config.toml", config);
    set(&mut world, "CODEX_HOME", moved.parent().unwrap().to_str().unwrap());
    let inside = agent(&world, &["codex"], "cat ~/.codex/config.toml").ok();
    assert!(inside.contains("model = \"m\"") && inside.contains("args = [\"-v\"]"), "{inside}");

    write_home(
        &world,
        ".aider.conf.yml",
        "# mine\nmodel: m\napi-key:\n  - gemini=made-up-c\nopenai-api-key: made-up-d",
    );
    let inside = agent(&world, &["aider"], "cat ~/.aider.conf.yml").json();
    assert_eq!(inside["model"], "m");
    assert_never_stored(&world, "made-up-");
}

#[test]
fn a_host_folder_that_the_user_puts_in_the_home_is_left_as_it_is() {
    let world = offline_world();
    write_home(&world, ".claude/skills/a/SKILL.md", "mine");
    write_home(&world, ".claude/settings.json", "{}");
    let list = || world.host("cd ~; find .claude -printf '%p %i %s\n' | sort").ok();
    let before = list();
    for options in
        [["--write", "~/.claude"], ["--read", "~/.claude"], ["--workspace", "~/.claude/skills/a"]]
    {
        let run = agent(&world, &[&["claude"], &options[..]].concat(), "cat ~/.claude/skills/a/*");
        assert_eq!((run.ok(), list()), ("mine".to_owned(), before.clone()));
    }
}
