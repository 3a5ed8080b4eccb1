//! `belljar serve`, as its clients see it.

mod changes;
pub mod client;
mod code;
mod commands;
mod crowd;
mod deploys;
mod e2b;
mod events;
mod examples;
mod files;
mod gate;
mod images;
mod life;
mod openapi;
mod operations;
mod policy;
mod previews;
mod quotas;
mod sandboxes;
mod sessions;
mod tenants;
