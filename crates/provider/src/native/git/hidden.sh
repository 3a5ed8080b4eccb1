#!/bin/sh
# Belljar puts this in Git's place where it hides files, so that Git passes over them.
#
# It acts as a file system monitor which reports every file but the hidden ones. The marks that
# this leaves in the index mean nothing to a Git without this monitor, such as the host's.
git=@GIT@
monitor="core.fsmonitor=${git%/*}/wrapper --belljar-monitor"

# The hidden paths, one on each line.
hidden() {
  command -p sed -n '/^[^ ]* [^ ]* [^ ]* \/covers\/blank-/ {
    s/^[^ ]* [^ ]* [^ ]* [^ ]* \([^ ]*\) .*/\1/; s/\\040/ /g; s/\\011/	/g; s/\\134/\\/g; p
  }' /proc/self/mountinfo
}

# TOP MAGIC GIT-ARGUMENTS...   Runs Git with a pathspec for each hidden path in that checkout.
on_hidden() (
  top=$1 magic=$2 IFS='
'
  shift 2
  set -f
  for path in $paths; do
    case $path in "$top"/*) set -- "$@" ":($magic)${path#"$top"/}" ;; esac
  done
  unset GIT_LITERAL_PATHSPECS
  exec "$git" -C "$top" "$@"
)

# The checkouts that have hidden paths.
checkouts() {
  printf '%s\n' "$paths" | while IFS= read -r top; do
    while top=${top%/*} && [ -n "$top" ] && [ ! -e "$top/.git" ]; do :; done
    [ -z "$top" ] || printf '%s\n' "$top"
  done | command -p sort -u
}

# TOP   Marks the hidden files that it tracks, and fails if it cannot.
mark() {
  listing=$(on_hidden "$1" literal -c "$monitor" ls-files -f --)
  unmarked=$(printf '%s\n' "$listing" | command -p sed -n 's/^[HS] //p')
  [ -z "$unmarked" ] || printf '%s\n' "$unmarked" |
    "$git" -C "$1" -c "$monitor" -c core.untrackedCache=false update-index --fsmonitor-valid --stdin
}

# Prints a line for each checkout that tracks a hidden file: an index of its own, or a dash.
mark_all() {
  unset GIT_DIR GIT_WORK_TREE
  case ${GIT_INDEX_FILE:-/} in /*) ;; *) GIT_INDEX_FILE=$PWD/$GIT_INDEX_FILE ;; esac
  checkouts | while IFS= read -r top; do
    [ -n "$(on_hidden "$top" literal -c core.fsmonitor=false ls-files --)" ] || continue
    mark "$top" && echo - && continue
    # A command that only looks can do with a copy of an index that is read-only.
    case "$1 $PWD/" in "status $top/"* | "diff $top/"* | "describe $top/"*) ;; *) echo - && continue ;; esac
    copy=/dev/shm/.belljar-index
    index=$(cd "$top" && command -p realpath "$("$git" rev-parse --git-path index)")
    # shellcheck disable=SC2030
    command -p cp -p "$index" "$copy.$$" && (export GIT_INDEX_FILE="$copy.$$" && mark "$top") &&
      command -p mv -f "$copy.$$" "$copy" && echo "$copy"
  done
}

paths=$(hidden)
if [ "${1:-}" = --belljar-monitor ]; then
  printf 'belljar\0'
  on_hidden "$PWD" exclude,literal -c core.fsmonitor=false ls-files -z --
  exit
fi
case ${0##*/} in git-*) set -- "${0##*/git-}" "$@" ;; esac
# shellcheck disable=SC2031
case $(mark_all "${1:-}" 2>/dev/null </dev/null) in
  '') exec "$git" "$@" ;;
  *.belljar-index*) export GIT_INDEX_FILE=/dev/shm/.belljar-index ;;
esac
exec "$git" -c "$monitor" -c core.untrackedCache=false "$@"
