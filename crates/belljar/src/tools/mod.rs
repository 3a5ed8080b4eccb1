//! The agent tools.
