# shellcheck shell=sh
# COMMIT [--force]
# Moves a submodule to COMMIT, unless someone has moved it from where it was put.
commit=$1 head=$(id_of HEAD)
shift
if [ "$head" != "$commit" ]; then
  [ "$head" = "$(id_of refs/belljar/pinned)" ] || refuse "it has been moved to another commit"
  git switch --quiet --no-overwrite-ignore --no-recurse-submodules "$@" --detach "$commit" || exit 3
fi
git update-ref refs/belljar/pinned "$commit"
