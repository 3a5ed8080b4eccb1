# shellcheck shell=bash
# Generates requests from the OpenAPI document, and fails on a server error or a wrong answer.
source scripts/checks/common.sh
need curl:curl git:git ip:iproute2
python_tools 'schemathesis==4.32.*'

cargo build --locked --workspace
scripts/http/fuzz "$PWD/target/debug/belljar"
