# shellcheck shell=bash
# Runs the conformance tests and real package managers on a Debian image.
source scripts/checks/common.sh
((EUID == 0)) || skip "it needs root, to lend ids to an ordinary user"
source scripts/checks/28-image-tools.sh

archive=$(scripts/images/debian)
packages=$(scripts/images/packages)
cargo test --locked --workspace --test suite --no-run

# Where an ordinary user can read it, and on the filesystem of the tests' own folders.
BELLJAR_TEST_DEBIAN=$(mktemp -d)
export BELLJAR_TEST_DEBIAN
trap 'rm -rf "$BELLJAR_TEST_DEBIAN"' EXIT
mkdir "$BELLJAR_TEST_DEBIAN/layout"
tar -xf "$archive" -C "$BELLJAR_TEST_DEBIAN/layout"
cp -r "$packages" "$BELLJAR_TEST_DEBIAN/packages"
chmod -R a+rX "$BELLJAR_TEST_DEBIAN"
BELLJAR_HOME=$BELLJAR_TEST_DEBIAN/state target/debug/belljar image load "$archive"

cargo test --locked --workspace --test suite -- --test-threads 3 on_debian::
