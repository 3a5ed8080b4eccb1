//! Allowed hosts, secrets and ports.
