# shellcheck shell=bash
source scripts/checks/common.sh
need node:nodejs git:git python3:python3

if [[ -z ${BELLJAR_BIN:-} ]]; then
  cargo build --locked --workspace
  export BELLJAR_BIN=$PWD/target/debug/belljar
fi
jupyter_kernels
project=$(scripts/typescript-project)
# The client, unlike Mastra, must also run on the system's older Node.
SYSTEM_NODE=$(command -v node)
PATH=$project/bin:$PWD/node_modules/.bin:$PATH

if ! npm run --silent --workspace belljar generate -- --check; then
  echo "docs/openapi.json has changed: run 'npm run --workspace belljar generate'" >&2
  exit 1
fi

# Compiled beside the installed package, the tests and the examples see only what is published.
cp -r sdk/typescript/test/. examples/typescript "$project"
mkdir "$project/manual"
awk -v folder="$project/manual" '/^```/ { file = "" } file { print >file }
  /^```ts$/ { file = folder "/example-" ++count ".ts" }' docs/guides/{typescript,mastra,interpreter}.md
export MASTRA_TELEMETRY_DISABLED=1 REPOSITORY=$PWD SYSTEM_NODE
cd "$project" || exit
tsc
node --enable-source-maps --test --test-reporter=spec --test-timeout=300000 'built/**/*.test.js'
