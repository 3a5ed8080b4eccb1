//! Code Mode.
