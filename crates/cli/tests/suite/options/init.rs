//! `belljar init`.

use serde_json::{Value, json};

use crate::support::{Run, World};

#[test]
fn the_file_hides_the_projects_secrets_needs_no_trust_and_is_not_written_twice() {
    let world = World::new();
    for file in [".env", ".env.production", ".env.example"] {
        world.write(file, file);
    }
    assert_eq!(world.belljar(&["init"]).ok(), "wrote belljar.toml");
    assert_eq!(world.run(&[], "cat .env*; :").ok(), ".env.example");
    world.write("belljar.toml", "# mine");
    assert_eq!(
        world.belljar(&["init", "--json"]).json(),
        json!([{ "file": "belljar.toml", "changed": false }])
    );
    assert_eq!(world.read("belljar.toml"), "# mine");
    Run::of(world.command(&["init"]).current_dir(&world.home)).fails_with("home folder");
}

#[test]
fn each_client_gets_the_server_in_its_own_form() {
    let world = World::new();
    world.belljar(&["init", "--mcp", "claude,codex,cursor,gemini,opencode,vscode"]).ok();
    let read = |file| serde_json::from_str::<Value>(&world.read(file)).unwrap();
    let plain = json!({ "mcpServers": { "belljar": { "command": "belljar", "args": ["mcp"] } } });
    assert_eq!([read(".mcp.json"), read(".gemini/settings.json")], [plain.clone(), plain]);
    assert_eq!(read(".cursor/mcp.json")["mcpServers"], read(".vscode/mcp.json")["servers"]);
    assert_eq!(read(".vscode/mcp.json")["servers"]["belljar"]["args"][2], "${workspaceFolder}");
    assert_eq!(read("opencode.json")["mcp"]["belljar"]["command"], json!(["belljar", "mcp"]));
    assert!(world.read(".codex/config.toml").starts_with("[mcp_servers.belljar]\n"));
}

#[test]
fn the_rest_of_a_clients_file_stays_as_it_was() {
    let world = World::new();
    let start =
        "\u{feff}// mine\r\n{\r\n\t\"servers\": {\r\n\t\t\"a\": { \"url\":\"é\" }, // why\r\n";
    let end = "\t},\r\n\t\"n\": 1.50\r\n}";
    world.write(".vscode/mcp.json", format!("{start}{end}"));
    let toml = "model  = 'x' # mine\r\n[mcp_servers.a]\r\ncommand = 'a'";
    world.write(".codex/config.toml", toml);
    world.host("chmod 600 .codex/config.toml").ok();
    for _ in 0..2 {
        world.belljar(&["init", "--mcp", "vscode", "--mcp", "codex"]).ok();
        let json = world.read(".vscode/mcp.json");
        assert!(json.starts_with(start) && json.ends_with(end), "{json:?}");
        assert_eq!(json.matches("\t\t\"belljar\": {\r\n").count(), 1, "{json:?}");
        let added =
            "\r\n\r\n[mcp_servers.belljar]\r\ncommand = \"belljar\"\r\nargs = [\"mcp\"]\r\n";
        assert_eq!(world.read(".codex/config.toml"), format!("{toml}{added}"));
    }
    assert_eq!(world.host("stat -c %a .codex/config.toml").ok(), "600");
}

#[test]
fn settings_that_are_broken_or_lead_elsewhere_are_named_and_nothing_is_written() {
    let world = World::new();
    for broken in ["{ \"mcpServers\": ", "{ \"mcpServers\": [] }", "[]"] {
        world.write(".mcp.json", broken);
        world.belljar(&["init", "--mcp", "claude"]).fails_with(".mcp.json: ");
        assert_eq!(world.read(".mcp.json"), broken);
    }
    world.host("ln -s ~ .cursor").ok();
    world.belljar(&["init", "--mcp", "cursor"]).fails_with("leads out of the project");
    assert!(!world.exists("belljar.toml") && !world.home.join("mcp.json").exists());
}
