# shellcheck shell=bash
# Builds real projects and drives a browser, in a home that real tools have filled.
source scripts/checks/common.sh
command -v micromamba >/dev/null || skip "uv, fnm, Python and Node come from conda-forge, by micromamba"
command -v rustup >/dev/null || skip "it needs rustup"
need chromium:chromium git-lfs:git-lfs jlink:default-jdk-headless pg_virtualenv:postgresql \
  /usr/bin/pip3:python3-pip curl:curl

BELLJAR_TEST_HOME=$(mktemp -d)
export BELLJAR_TEST_HOME
trap 'rm -rf "$BELLJAR_TEST_HOME"' EXIT
scripts/lived-in-home "$BELLJAR_TEST_HOME"
cargo test --locked --workspace --test suite lived_in::
