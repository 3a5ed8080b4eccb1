# shellcheck shell=bash
# What the examples in the manual and the tests of deploys over HTTP use.
source scripts/checks/common.sh
need /usr/bin/curl:curl /usr/bin/jq:jq /usr/bin/python3:python3
