# shellcheck shell=sh
# BRANCH UPSTREAM...
# Prints how far BRANCH is behind and ahead of the first UPSTREAM that exists, then the changes.
need_checkout
own=$(id_of "refs/heads/$1") upstream=
shift
for name; do
  upstream=${upstream:-$(id_of "$name")}
done
count() { if [ -n "$1" ]; then git rev-list --count "$1" ${2:+"^$2"}; else echo 0; fi; }
behind=$(count "$upstream" "$own")
ahead=$(count "$own" "$upstream")
echo "$behind $ahead"
git --no-optional-locks status --porcelain -z --no-renames --untracked-files=all
