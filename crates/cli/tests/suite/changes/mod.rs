//! Held changes and checkpoints.
