# shellcheck shell=sh
# PATTERN...
need_checkout
git for-each-ref --format='%(objectname) %(refname)' "$@"
