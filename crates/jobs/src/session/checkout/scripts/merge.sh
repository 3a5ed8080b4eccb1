# shellcheck shell=sh disable=SC2154
# BRANCH COMMIT NAME [--replaceable]
# Merges COMMIT, or changes nothing. Prints how many commits came in, or "replaced" if the branch
# has dropped a COMMIT that a push may replace.
# The merge is made apart from the files, which then move by a fast-forward. Any other kind
# overwrites ignored files, and undoing one resets edits that Git was told to overlook.
need_branch "$1"
[ -z "$(id_of MERGE_HEAD)" ] || refuse "a merge is under way"
head=$(id_of HEAD) target=$2
count=$(git rev-list --count "$2" ${head:+"^$head"})
[ "$count" != 0 ] || { echo 0 && exit; }
[ -z "$head" ] || [ $# = 3 ] || { echo replaced && exit; }

# Prints the merged tree and then, with status 1, the files that conflict.
merge_trees() {
  git merge-tree --write-tree --name-only --no-messages "$1" "$2" 2>/dev/null && return
  [ $? != 1 ] || return 1
  # Before 2.38, Git merges only in a working tree, so it gets an empty one.
  folder=$(git rev-parse --absolute-git-dir) && make_scratch "$folder" &&
    mkdir "$scratch/files" && cd "$scratch/files" || return 2
  export GIT_DIR="$folder" GIT_WORK_TREE="$PWD" GIT_INDEX_FILE="$scratch/index"
  git read-tree "$1" || return 2
  # shellcheck disable=SC2086
  git merge-recursive $bases -- "$1" "$2" >&2 && git write-tree && return
  [ $? = 1 ] || return 2
  echo && git diff --name-only --diff-filter=U
  return 1
}

if [ -n "$head" ] && ! git merge-base --is-ancestor "$head" "$2"; then
  bases=$(git merge-base --all "$head" "$2") || refuse "$3 shares no history with the session"
  merged=$(merge_trees "$head" "$2") || {
    [ $? = 1 ] || exit 1
    conflicts=$(printf '%s\n' "$merged" | sed -n 2,21p | tr '\n' ' ')
    refuse "$3 conflicts with the session's commits in ${conflicts% }"
  }
  [ "$(git config --bool commit.gpgSign)" = true ] && sign=-S || sign=
  target=$(git commit-tree ${sign:+"$sign"} -p "$head" -p "$2" -m "Merge $3" "$merged")
fi
git -c merge.autoStash=false merge --quiet --ff-only --no-overwrite-ignore "$target" >&2 || exit 3
echo "$count"
