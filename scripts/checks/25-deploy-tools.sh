# shellcheck shell=bash
source scripts/checks/common.sh
# The deployed servers and their installs run on the system's own Node.
need /usr/bin/node:nodejs /usr/bin/npm:npm
