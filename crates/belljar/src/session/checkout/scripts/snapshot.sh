# shellcheck shell=sh
# Prints refs that hold all local work, if the remote lacks any of it. Then come a NUL and the
# entries of the files' index, which name the repositories inside this one.
# It changes no file, ref or index, and the same work always gives the same ids.
[ -e .git ] || [ -n "$(ls -A)" ] || exit 0
need_checkout
folder=$(git rev-parse --absolute-git-dir)
head=$(id_of HEAD)
if [ -n "$head" ]; then
  committed=$(id_of 'HEAD^{tree}') date=$(git log -1 --no-show-signature --format=%cI)
else
  committed=$(git mktree </dev/null) date=2000-01-01T00:00:00Z
fi
export GIT_AUTHOR_DATE="$date" GIT_COMMITTER_DATE="$date" GIT_INDEX_FILE="$folder/belljar-index-$$"
export GIT_AUTHOR_NAME=Belljar GIT_AUTHOR_EMAIL=belljar@localhost
export GIT_COMMITTER_NAME=Belljar GIT_COMMITTER_EMAIL=belljar@localhost
trap 'rm -f "$GIT_INDEX_FILE"' EXIT
[ ! -e "$folder/index" ] || cp -p "$folder/index" "$GIT_INDEX_FILE"
# An index with conflicts has no tree.
staged=$(git write-tree 2>/dev/null) || staged=$committed
git -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all
files=$(git write-tree)
[ -z "$(find "$folder/lfs/objects" -type f 2>/dev/null | head -n 1)" ] ||
  refuse "it has Git LFS objects, which a bundle cannot hold"

refs=$(git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags)
add() { refs=$(printf '%s\n%s %s' "$refs" "$1" "$2"); }
keep() {
  kept=$(git commit-tree --no-gpg-sign ${head:+-p "$head"} -m "Save $2 work" "$1")
  add "$kept" "refs/heads/belljar-$2"
}
[ "$staged" = "$committed" ] || [ "$staged" = "$files" ] || keep "$staged" staged
kept=$head
[ "$files" = "$committed" ] || keep "$files" uncommitted
[ -z "$kept" ] || add "$kept" HEAD
git symbolic-ref --quiet HEAD >/dev/null || add "$head" refs/heads/belljar-detached
number=0
for stash in $(git rev-list --walk-reflogs refs/stash 2>/dev/null); do
  add "$stash" "refs/heads/belljar-stash-$number"
  number=$((number + 1))
done

unpushed=$(printf '%s\n' "$refs" | sed -n 's/ .*//p' |
  git rev-list -1 --stdin --not --remotes=origin --glob='refs/belljar/*')
[ -z "$unpushed" ] || printf '%s\n' "$refs"
printf '\0'
git ls-files -z --stage
