//! Checkpoints: a sandbox's files, saved and restored.
