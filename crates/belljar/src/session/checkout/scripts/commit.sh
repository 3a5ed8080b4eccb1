# shellcheck shell=sh
# BRANCH
# Reads the message. Prints the new commit, if there was something to commit.
need_branch "$1"
if git diff --diff-filter=U --ours --check </dev/null | grep 'leftover conflict marker' >&2; then
  refuse "a merge has conflicts that are not resolved"
fi
git add --all </dev/null
if [ -n "$(id_of MERGE_HEAD)" ] || ! git diff --cached --quiet --ignore-submodules=dirty; then
  git_with_hooks commit --quiet --cleanup=whitespace --file=- >&2
  id_of HEAD
fi
