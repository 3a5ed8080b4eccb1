# shellcheck shell=sh
# COUNT
# Reads instructions for `git update-ref`.
git update-ref --no-deref --stdin
[ "$1" -lt 100 ] || git pack-refs --all
