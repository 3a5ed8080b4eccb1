# shellcheck shell=bash
# Drives the console that is in the binary, in a real browser.
source scripts/checks/common.sh
need node:nodejs npm:npm chromium:chromium /usr/bin/git:git /usr/bin/curl:curl /usr/bin/python3:python3

npm ls >/dev/null 2>&1 || npm install --ignore-scripts --no-audit --no-fund --loglevel=error
node_modules/.bin/tsc --project console
node console/build.js --check
if [[ -z ${BELLJAR_BIN:-} ]]; then
  cargo build --locked --workspace
  export BELLJAR_BIN=$PWD/target/debug/belljar
fi
node --test --test-reporter=spec console/test/console.test.js
