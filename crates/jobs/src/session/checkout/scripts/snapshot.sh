# shellcheck shell=sh disable=SC2154
# [--no-files]
# Looks for work in a working tree or, with --no-files, in a Git folder that has none. It changes no
# file, ref or index, and the same work always gives the same ids. Each record is a word, a space, a
# value and a NUL:
#   top, own   this folder, and its Git folder
#   tree, git  another working tree, or Git folder, that may hold work
#   shallow    the commits at which its history is cut off
#   lfs        the paths of Git LFS objects that the remote may lack
#   refs       refs that hold all its work, if the remote lacks any of it
has_files=true
if [ $# = 0 ]; then
  [ -e .git ] || [ -n "$(ls -A)" ] || exit 0
  need_checkout
  export GIT_DIR=.git
else
  has_files=false
  export GIT_DIR=.
fi
top=$(pwd -P)
export GIT_WORK_TREE="$top" GIT_NO_REPLACE_OBJECTS=1 LC_ALL=C
own=$(git rev-parse --absolute-git-dir)
common=$(git rev-parse --git-common-dir)
common=$(cd "$common" && pwd -P)
make_scratch "$own"

say() { printf '%s %s\0' "$1" "$2"; }
is_repository() { [ -e "$1/.git" ] && git rev-parse --resolve-git-dir "$1/.git" >/dev/null 2>&1; }
# each FUNCTION   Calls it with each path of its input, in which \1 stands for a newline.
each() {
  mark=$(printf '\1')
  while IFS= read -r path; do
    case $path in *"$mark"*) path=$(printf %s/ "$path" | tr '\1' '\n') ;; esac
    "$1" "${path%/}"
  done
}
# Lists go through a file, because a pipe would hide that Git failed to make one.
list() { git "$@" >"$scratch/list"; }
lines() { tr '\n\0' '\1\n' <"$scratch/list"; }
say_tree() { ! is_repository "$top/$1" || say tree "$top/$1"; }
say_modules() {
  for module in "$1"/* "$1"/.[!.]*; do
    if [ -f "$module/HEAD" ]; then
      say git "$module"
    elif [ -d "$module" ] && [ ! -L "$module" ]; then
      say_modules "$module"
    fi
  done
}
unlink_if_plain() {
  if [ -d "$1" ] && ! is_repository "$top/$1" && [ -n "$(ls -A -- "$1")" ]; then
    git update-index --force-remove -- "$1"
  fi
}

# Puts every file in the index, but no repository that is not there already: each is saved apart.
add_files() {
  set -- -c core.safecrlf=false -c core.sparseCheckout=false -c core.ignoreStat=false
  list ls-files -z --stage
  # Git would overlook files in the folder of a submodule that was left out.
  lines | sed -n 's/^160000 [0-9a-f]* 0.//p' | each unlink_if_plain
  list "$@" ls-files -v
  sed -n 's/^[a-z] //p' "$scratch/list" | git "$@" update-index --no-assume-unchanged --stdin
  git "$@" add --update
  if grep -q '^[Ss] ' "$scratch/list"; then
    # After deletions are known, since a sparse checkout's missing files are not deleted.
    sed -n 's/^[Ss] //p' "$scratch/list" | git "$@" update-index --no-skip-worktree --stdin
    list "$@" diff-files -z --name-only --diff-filter=d --ignore-submodules
    git "$@" update-index -z --stdin <"$scratch/list"
  fi
  # Git passes over what it cannot read or name with no more than a warning.
  if ! {
    list "$@" ls-files --others --exclude-standard &&
      sed -E '/\/"?$/d' "$scratch/list" | git "$@" update-index --add --remove --replace --stdin
  } 2>"$scratch/said"; then
    cat "$scratch/said" >&2 && exit 1
  fi
  missed=$(sed -n -e '/^Ignoring path /p' -e '/could not open directory/p' "$scratch/said")
  [ -z "$missed" ] || refuse "Git leaves files out: $missed"
  if grep -Eq '/"?$' "$scratch/list"; then
    list "$@" ls-files -z --others --exclude-standard
    lines | each say_tree
  fi
}

say top "$top"
say own "$own"
say git "$common"
say_modules "$own/modules"
for linked in "$own"/worktrees/*; do
  [ -f "$linked/HEAD" ] || continue
  say git "$linked"
  place=$(cat "$linked/gitdir" 2>/dev/null) || continue
  place=$(cd "$linked" && cd "${place%/.git}" 2>/dev/null && pwd -P) || continue
  ! is_repository "$place" || say tree "$place"
done
[ ! -f "$common/shallow" ] || say shallow "$(cat "$common/shallow")"

head=$(id_of HEAD)
if [ -n "$head" ]; then
  committed=$(id_of 'HEAD^{tree}') date=$(git log -1 --no-show-signature --format=%cI)
else
  committed=$(git mktree </dev/null) date=2000-01-01T00:00:00Z
fi
export GIT_AUTHOR_DATE="$date" GIT_COMMITTER_DATE="$date" GIT_INDEX_FILE="$scratch/index"
export GIT_AUTHOR_NAME=Belljar GIT_AUTHOR_EMAIL=belljar@localhost
export GIT_COMMITTER_NAME=Belljar GIT_COMMITTER_EMAIL=belljar@localhost
staged=$committed files=$committed
if [ -e "$own/index" ]; then
  cp -p "$own/index" "$GIT_INDEX_FILE"
  # An index with conflicts has no tree.
  staged=$(git write-tree 2>/dev/null) || staged=$committed
fi
if $has_files; then
  add_files
  files=$(git write-tree)
  # Submodules, and repositories that were made in a folder whose files this one tracks.
  list ls-tree -z -r -d --name-only "$files"
  lines | each say_tree
fi

refs=
# A branch of the user's may have the name, as after a recovery from a bundle.
add() {
  name=refs/heads/belljar-$2
  while printf '%s\n' "$refs" | grep -q -e " $name\$" -e " $name/"; do name=$name-new; done
  refs=$(printf '%s\n%s %s' "$refs" "$1" "$name")
}
keep() {
  kept=$(git commit-tree --no-gpg-sign ${head:+-p "$head"} -m "Save $2 work" "$1")
  add "$kept" "$2"
}
# Refs and stashes are shared, and go with the main working tree.
set -- --branches
if [ "$own" = "$common" ]; then
  set --
  list for-each-ref --format='%(objectname) %(refname)'
  refs=$(sed -E '/ refs\/((remotes|prefetch|belljar)\/|stash$)/d' "$scratch/list")
  number=0
  if grep -q ' refs/stash$' "$scratch/list"; then
    stashes=$(git rev-list --walk-reflogs refs/stash)
    for stash in ${stashes:-$(id_of refs/stash)}; do
      add "$stash" "stash-$number"
      number=$((number + 1))
    done
  fi
fi
for held in MERGE_AUTOSTASH rebase-merge/autostash rebase-apply/autostash; do
  [ ! -s "$own/$held" ] || add "$(cat "$own/$held")" autostash
done
[ "$staged" = "$committed" ] || [ "$staged" = "$files" ] || keep "$staged" staged
kept=$head
[ "$files" = "$committed" ] || keep "$files" uncommitted
git symbolic-ref --quiet HEAD >/dev/null || add "$head" detached
[ -z "$kept" ] || refs=$(printf '%s\n%s HEAD' "$refs" "$kept")

unpushed=$(printf '%s\n' "$refs" | sed -n 's/ .*//p' |
  git rev-list -1 --stdin --not --remotes=origin --glob='refs/belljar/*' "$@")
large=$(new_lfs_objects "$common")
[ -z "$large" ] || say lfs "$large"
[ -z "$unpushed$large" ] || say refs "$refs"
