# shellcheck shell=sh
# BRANCH COMMIT NAME
# Merges COMMIT, or changes nothing. Prints how many commits came in.
need_branch "$1"
[ -z "$(id_of MERGE_HEAD)" ] || refuse "a merge is under way"
head=$(id_of HEAD)
count=$(git rev-list --count "$2" ${head:+"^$head"})
if [ "$count" != 0 ] &&
  ! git -c merge.autoStash=false merge --quiet --ff --no-overwrite-ignore -m "Merge $3" "$2" >&2
then
  [ -n "$(id_of MERGE_HEAD)" ] || exit 3
  conflicts=$(git diff --name-only --diff-filter=U | head -n 20 | tr '\n' ' ')
  git merge --abort
  refuse "$3 conflicts with the session's commits in ${conflicts% }"
fi
echo "$count"
