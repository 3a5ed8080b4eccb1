# shellcheck shell=bash
# Generates a Python client from the document that a server gives, and uses it on that server.
source scripts/checks/common.sh
python_tools 'openapi-python-client==0.29.*'

if [[ -z ${BELLJAR_BIN:-} ]]; then
  cargo build --locked --workspace
  BELLJAR_BIN=$PWD/target/debug/belljar
fi
python3 scripts/http/generated_client.py "$BELLJAR_BIN"
