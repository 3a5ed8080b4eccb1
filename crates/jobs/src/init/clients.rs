//! Adds `belljar mcp` to a client's settings, and leaves every other byte of them alone.

use belljar_wire::{Error, Result};
use jsonc_parser::cst::CstRootNode;
use jsonc_parser::{ParseOptions, json};

const SERVER: &str = "belljar";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A program that reads MCP servers from a file in the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum McpClient {
    /// Claude Code, in .mcp.json
    Claude,
    /// Codex, in .codex/config.toml
    Codex,
    /// Cursor, in .cursor/mcp.json
    Cursor,
    /// Gemini CLI, in .gemini/settings.json
    Gemini,
    /// OpenCode, in opencode.json
    Opencode,
    /// VS Code, in .vscode/mcp.json
    Vscode,
}

impl McpClient {
    pub(super) fn file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Cursor => ".cursor/mcp.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode => "opencode.json",
            Self::Vscode => ".vscode/mcp.json",
        }
    }

    /// Nothing, if the settings have a server of that name.
    pub(super) fn with_server(self, settings: &str) -> Result<Option<String>> {
        let text = settings.trim_start_matches(BYTE_ORDER_MARK);
        let mark = &settings[..settings.len() - text.len()];
        let added = if self == Self::Codex { add_to_toml(text) } else { self.add_to_json(text) };
        Ok(added?.map(|text| format!("{mark}{text}")))
    }

    fn add_to_json(self, text: &str) -> Result<Option<String>> {
        // Editors do not start their servers in the project.
        let in_editor =
            json!({ "command": "belljar", "args": ["mcp", "--workspace", "${workspaceFolder}"] });
        let (key, entry) = match self {
            Self::Cursor => ("mcpServers", in_editor),
            Self::Vscode => ("servers", in_editor),
            Self::Opencode => ("mcp", json!({ "type": "local", "command": ["belljar", "mcp"] })),
            _ => ("mcpServers", json!({ "command": "belljar", "args": ["mcp"] })),
        };
        let root = CstRootNode::parse(text, &ParseOptions::default())
            .map_err(|cause| Error::invalid(cause.to_string()))?;
        let servers = root.object_value_or_create().and_then(|top| top.object_value_or_create(key));
        let servers = servers
            .ok_or_else(|| Error::invalid(format!("{key} is not in an object, or is none")))?;
        Ok(servers.get(SERVER).is_none().then(|| {
            servers.append(SERVER, entry);
            root.to_string()
        }))
    }
}

fn add_to_toml(text: &str) -> Result<Option<String>> {
    let parse = |text: &str| text.parse::<toml::Table>();
    let settings = parse(text).map_err(|cause| Error::invalid(cause.message().trim()))?;
    if settings.get("mcp_servers").is_some_and(|servers| servers.get(SERVER).is_some()) {
        return Ok(None);
    }
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let entry = format!("{gap}[mcp_servers.{SERVER}]\ncommand = \"belljar\"\nargs = [\"mcp\"]\n");
    let entry = if text.contains("\r\n") { entry.replace('\n', "\r\n") } else { entry };
    let whole = format!("{text}{entry}");
    parse(&whole).map(|_| Some(whole.clone())).map_err(|_| {
        Error::invalid("mcp_servers is not a table that can be added to")
            .with_hint("write each server under [mcp_servers.NAME]")
    })
}
