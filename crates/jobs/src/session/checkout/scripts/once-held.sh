# shellcheck shell=sh
# BRANCH COMMIT
# Prints "yes" if BRANCH has had COMMIT in its history at any time that its reflog remembers.
[ -n "$(id_of "$2^{commit}")" ] || exit 0
beyond=$(git log --walk-reflogs --no-show-signature --format='^%H' "refs/heads/$1" -- |
  git rev-list --max-count=1 --stdin "$2")
[ -n "$beyond" ] || echo yes
