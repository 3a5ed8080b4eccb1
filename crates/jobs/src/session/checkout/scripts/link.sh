# shellcheck shell=sh
# PATH COMMIT
# Registers a submodule, unless the checkout wants it at another commit.
[ "$(id_of "HEAD:$1")" = "$2" ] || exit 3
git submodule --quiet init -- "$1"
mkdir -p -- "$1"
