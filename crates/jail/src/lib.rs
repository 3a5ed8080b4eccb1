//! The kernel mechanisms behind Belljar's sandboxes.
