//! The supervisor inside every Belljar sandbox.
