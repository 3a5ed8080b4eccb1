//! Git sessions.
