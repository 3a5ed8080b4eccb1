# shellcheck shell=bash
# The targets borrow the product's source files, so a change there can break them.
source scripts/checks/common.sh
need cc:build-essential

cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --locked --manifest-path fuzz/Cargo.toml --no-default-features -- --deny warnings
