//! Apps and workers.
