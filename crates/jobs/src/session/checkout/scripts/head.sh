# shellcheck shell=sh
# BRANCH
# Prints the ref that is checked out, and the commit of BRANCH. Either may be empty.
need_checkout
git rev-parse --git-dir >/dev/null
printf '%s\n%s\n' "$(git symbolic-ref --quiet HEAD)" "$(id_of "refs/heads/$1")"
