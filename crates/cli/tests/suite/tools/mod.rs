//! The agent tools and MCP.
