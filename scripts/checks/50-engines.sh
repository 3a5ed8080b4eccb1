# shellcheck shell=bash
# Runs the suite on the remote providers, against a real dockerd, sshd and Kubernetes node.
source scripts/checks/common.sh
((EUID == 0)) || skip "the engines need root"
[[ -d /sys/fs/cgroup/memory ]] || skip "the engines are contained with cgroup v1"
command -v micromamba >/dev/null || skip "Kubernetes comes from conda-forge, by micromamba"
scripts/engines/fetch

built=$(cargo test --locked --workspace --test suite --no-run --message-format json-render-diagnostics)
executable() { jq -r --arg name "$1" 'select(.target.name == $name) | .executable // empty' <<<"$built"; }
# Every container gets a copy.
export BELLJAR_TEST_BINARY=$TOOLS/engines/belljar
strip -o "$BELLJAR_TEST_BINARY" "$(executable belljar)"

# Much of a test's time goes on waiting for an engine. Fifty starts would hold the others' up.
# shellcheck disable=SC2016
scripts/engines/run "$BELLJAR_TEST_BINARY" env -C crates/cli sh -ec \
  '"$0" --test-threads 6 on_engines:: --skip fifty_starts; "$0" fifty_starts' "$(executable suite)"
