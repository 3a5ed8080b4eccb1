//! Sandboxes for AI agents: commands, processes, files and more, without root.
