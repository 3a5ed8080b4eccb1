# shellcheck shell=sh
# BRANCH
# Reads the message. Prints the new commit, if there was something to commit.
need_branch "$1"
marked=$(git diff --name-only -z --diff-filter=U </dev/null |
  xargs -0 grep -ls -e '^<<<<<<< ' -- /dev/null | head -n 1)
[ -z "$marked" ] || refuse "a conflict in $marked is not resolved"
git add --all </dev/null
if [ -n "$(id_of MERGE_HEAD)" ] || ! git diff --cached --quiet --ignore-submodules=dirty; then
  git_with_hooks commit --quiet --cleanup=whitespace --file=- >&2
  id_of HEAD
fi
