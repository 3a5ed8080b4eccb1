# shellcheck shell=bash
# E2B's published SDKs, and Mastra's provider for E2B, against servers of the tests' own.
source scripts/checks/common.sh
need /usr/bin/curl:curl /usr/bin/python3:python3
recent_node
jupyter_kernels

if [[ -z ${BELLJAR_BIN:-} ]]; then
  cargo build --locked --workspace
  export BELLJAR_BIN=$PWD/target/debug/belljar
fi
export PYTHONDONTWRITEBYTECODE=1 MASTRA_TELEMETRY_DISABLED=1

in_python() {
  "$(scripts/e2b-sdks "$1")/bin/pytest" --quiet -p no:cacheprovider crates/e2b/sdk-tests
}

in_python python &
current=$!
# Whichever side fails, the other removes its sandboxes before the check ends.
trap wait EXIT
in_python python-2.31
project=$(scripts/e2b-sdks node)
cp crates/e2b/sdk-tests/*.js "$project"
node --test --test-reporter=spec --test-timeout=300000 "$project"/*.test.js
wait $current
