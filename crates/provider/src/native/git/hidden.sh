#!/bin/sh
# Belljar puts this in Git's place, so that Git passes over what the sandbox cannot see or change.
#
# It acts as a file system monitor which reports every file but those. The marks that this leaves
# in the index mean nothing to a Git without this monitor, such as the host's.
# shellcheck disable=SC2015,SC2016
git=@GIT@
hides=@HIDES@
# The top of the checkout, if the workspace is a subfolder of it.
around='@AROUND@'
monitor="core.fsmonitor=${git%/*}/wrapper --belljar-monitor"

# Each mount, as `hidden PATH`, `ro PATH` or `rw PATH`.
mounts() {
  command -p sed '
    s/^[^ ]* [^ ]* [^ ]* \/covers\/blank-[^ ]* \([^ ]*\) .*/hidden \1/
    s/^[^ ]* [^ ]* [^ ]* [^ ]* \([^ ]*\) \(r[ow]\).*/\2 \1/
    s/\\040/ /g; s/\\011/	/g; s/\\134/\\/g
  ' /proc/self/mountinfo
}

# TOP   Passes on those of a checkout's paths that are read-only, and not hidden.
read_only() {
  { mounts && echo && command -p cat; } | top=$1 command -p awk '
    !listed { if ($0 == "") listed = 1; else kind[substr($0, length($1) + 2)] = $1; next }
    { path = ENVIRON["top"] "/" $0
      while (!(path in kind) && sub("/[^/]*$", "", path)) {}
      if (path in kind && kind[path] == "ro") print }'
}

# GIT-ARGUMENTS...   Fails for a switch or merge that Git would leave half done, and call a success.
check_switch() (
  while :; do
    case ${1:-} in
      -C) cd "$2" && shift 2 || exit 0 ;;
      -c) [ $# -gt 1 ] && shift 2 || exit 0 ;;
      --no-*) shift ;;
      checkout | switch) from=HEAD.. && break ;;
      merge | rebase) from=HEAD... && break ;;
      *) exit 0 ;;
    esac
  done
  target=
  while shift && [ $# -gt 0 ]; do
    case $1 in
      -- | -p | --patch) exit 0 ;;
      -[bBcC] | -q[bBcC] | --orphan | --create) [ $# -gt 1 ] && shift ;;
      -) target='@{-1}' ;;
      -*) ;;
      *) [ -z "$target" ] && target=$1 || exit 0 ;;
    esac
  done
  [ -n "$target" ] && [ -w "$("$git" rev-parse --git-dir)" ] || exit 0
  commit=$("$git" rev-parse -q --verify "$target^{commit}" ||
    "$git" for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$target")
  top=$("$git" rev-parse --show-toplevel)
  stuck=$("$git" -C "$top" diff -z --name-only --no-renames "$from$commit" -- |
    command -p tr '\0' '\n' | read_only "$top" | command -p head -n 1)
  [ -n "$stuck" ] || exit 0
  fix="add --write $stuck"
  [ "$top" != "$around" ] || fix="start the sandbox from $top"
  printf 'belljar: %s changes %s, which the sandbox cannot write; %s\n' "$target" "$stuck" "$fix" >&3
  exit 1
)

# PATHS TOP MAGIC GIT-ARGUMENTS...   Runs Git with a pathspec for each of the paths in that checkout.
on_each() (
  list=$1 top=$2 magic=$3 IFS='
'
  shift 3
  set -f
  for path in $list; do
    case $path in "$top"/*) set -- "$@" ":($magic)${path#"$top"/}" ;; esac
  done
  unset GIT_LITERAL_PATHSPECS
  exec "$git" -C "$top" "$@"
)

# TOP GIT-ARGUMENTS...   Runs Git on the hidden paths, and then on what is outside the workspace.
on_fixed() {
  at=$1
  shift
  case $paths in *"$at"/*) on_each "$paths" "$at" literal "$@" ;; esac
  [ "$at" != "$around" ] || [ -z "$open" ] || on_each "$open" "$at" exclude,literal "$@"
}

# The checkouts that have such paths.
checkouts() {
  printf '%s\n' "$paths" "$around/" | while IFS= read -r top; do
    while top=${top%/*} && [ -n "$top" ] && [ ! -e "$top/.git" ]; do :; done
    [ -z "$top" ] || printf '%s\n' "$top"
  done | command -p sort -u
}

# TOP   Puts back in the index those that have left it, or have moved with their folder.
restore() (
  cd "$1" && ! "$git" rev-parse -q --verify MERGE_HEAD >/dev/null || exit
  gone=$("$git" -c core.fsmonitor=false diff-index -z --diff-filter=D HEAD | command -p tr '\0' '\n')
  [ -n "$gone" ] || exit
  {
    mounts
    on_fixed "$1" -c core.fsmonitor=false ls-files -z -- | command -p tr '\0' '\n' | command -p sed 's/^/has /'
    printf '%s\n' "$gone"
  } | top=$1/ command -p awk '
    function name(path) { sub(".*/", "", path); return path }
    function likeness(a, b,  n) {
      while (n < length(a) && substr(a, length(a) - n, 1) == substr(b, length(b) - n, 1)) n++
      return n - length(b) / 4096
    }
    /^:/ {
      entry = substr($1, 2) " " $3; getline file; top = ENVIRON["top"]; new = ""; best = 0
      for (path = top file; !(path in kind) && sub("/[^/]*$", "", path);) {}
      if (kind[path] == "hidden" || path "/" == top && kind[path] == "ro") new = file
      else for (path = file; new == ""; ) {
        for (n = count[name(path)]; n > 0; n--) {
          other = named[name(path), n]
          if (likeness(path, other) > best) {
            best = likeness(path, other); new = other substr(file, length(path) + 1)
          }
        }
        if (new != "" || !sub("/[^/]*$", "", path)) break
      }
      if (new != "" && !(new in has)) print entry "\n" path "\n" (new == file ? "" : substr(new, 1, length(new) - length(file) + length(path))) "\n" new
      next
    }
    { path = substr($0, length($1) + 2) }
    $1 == "has" { has[path]; next }
    { kind[path] = $1 }
    $1 == "hidden" && index(path, ENVIRON["top"]) == 1 {
      named[name(path), ++count[name(path)]] = substr(path, length(ENVIRON["top"]) + 1)
    }' | while read -r entry && IFS= read -r old && IFS= read -r moved && IFS= read -r file; do
    if [ -n "$moved" ]; then
      # Only a folder that has gone can have become one that is new.
      [ ! -e "${old%/*}" ] && [ "${moved%/*}" != "$moved" ] || continue
      ! "$git" cat-file -e "HEAD:${moved%/*}" || continue
    elif [ "$old" = "$1" ] && [ ! -e "$file" ]; then
      continue
    fi
    printf '%s\t%s\n' "$entry" "$file"
  done | {
    entries=$(command -p cat)
    [ -n "$entries" ] && printf '%s\n' "$entries" | command -p tr '\n' '\0' |
      "$git" -c core.fsmonitor=false update-index -z --index-info &&
      echo "belljar: files that are hidden, or outside the workspace, stay in Git as they were committed" >&3
  }
)

# TOP   Marks those that it tracks, and fails if it cannot.
mark() {
  listing=$(on_fixed "$1" -c "$monitor" ls-files -f --)
  unmarked=$(printf '%s\n' "$listing" | command -p sed -n 's/^[HS] //p')
  [ -z "$unmarked" ] || printf '%s\n' "$unmarked" |
    "$git" -C "$1" -c "$monitor" -c core.untrackedCache=false update-index --fsmonitor-valid --stdin
}

# Prints a line for each checkout that tracks such a file: an index of its own, or a dash.
mark_all() {
  unset GIT_DIR GIT_WORK_TREE
  case ${GIT_INDEX_FILE:-/} in /*) ;; *) GIT_INDEX_FILE=$PWD/$GIT_INDEX_FILE ;; esac
  checkouts | while IFS= read -r top; do
    case $1 in cat-file | config | diff | log | ls-files | rev-parse | show) ;; *) restore "$top" ;; esac
    [ -n "$(on_fixed "$top" -c core.fsmonitor=false ls-files --)" ] || continue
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

case ${0##*/} in git-*) set -- "${0##*/git-}" "$@" ;; esac
case " $* " in
  *" checkout "* | *" switch "* | *" merge "* | *" rebase "*) check_switch "$@" 3>&2 2>/dev/null </dev/null || exit ;;
esac
[ -n "$hides$around" ] || exec "$git" "$@"

paths=$(mounts | command -p sed -n 's/^hidden //p')
# What can be written in the checkout around the workspace.
open=$([ -z "$around" ] || mounts | while IFS= read -r line; do
  case $line in "rw $around/.git"/* | "rw $around/.git") ;; "rw $around"/*) printf '%s\n' "${line#rw }" ;; esac
done)
if [ "${1:-}" = --belljar-monitor ]; then
  printf 'belljar\0'
  set -- -c core.fsmonitor=false ls-files -z --
  [ "$PWD" != "$around" ] || while IFS= read -r path; do
    [ -z "$path" ] || set -- "$@" ":(literal)${path#"$around"/}"
  done <<END
$open
END
  on_each "$paths" "$PWD" exclude,literal "$@"
  exit
fi
# shellcheck disable=SC2031
case $(mark_all "${1:-}" 3>&2 2>/dev/null </dev/null) in
  '') exec "$git" "$@" ;;
  *.belljar-index*) export GIT_INDEX_FILE=/dev/shm/.belljar-index ;;
esac
exec "$git" -c "$monitor" -c core.untrackedCache=false "$@"
