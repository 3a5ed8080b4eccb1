# shellcheck shell=sh
# BRANCH COMMIT [--force]
# Checks out BRANCH, which starts at COMMIT unless it exists. Without a BRANCH, HEAD is detached.
branch=$1 commit=$2
shift 2
if [ -z "$branch" ]; then
  set -- "$@" --detach "$commit"
elif [ -n "$(id_of "refs/heads/$branch")" ]; then
  set -- "$@" --no-guess "$branch"
elif [ -n "$commit$(id_of HEAD)" ]; then
  set -- "$@" --no-track --create "$branch" "${commit:-HEAD}"
else
  git symbolic-ref HEAD "refs/heads/$branch"
  exit
fi
git switch --quiet --no-overwrite-ignore --no-recurse-submodules "$@" || exit 3
