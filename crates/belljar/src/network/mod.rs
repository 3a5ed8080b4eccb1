//! Allowed hosts, secrets and published ports.
