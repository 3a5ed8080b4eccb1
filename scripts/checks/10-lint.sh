# shellcheck shell=bash
source scripts/checks/common.sh
need cc:build-essential git:git shellcheck:shellcheck
python_tools 'ruff==0.14.*' 'mypy==1.18.*'

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- --deny warnings
RUSTDOCFLAGS='--deny warnings' cargo doc --locked --workspace --no-deps --lib
git grep -lzE '^(#!.*[/ ](ba)?sh$|# shellcheck shell=)' -- ':!*.rs' ':!*.md' |
  xargs -0 shellcheck --external-sources
ruff check --quiet
ruff format --quiet --check
mypy
python3 scripts/layers.py
python3 scripts/chart.py | diff - docs/speed.svg
