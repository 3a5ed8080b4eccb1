# shellcheck shell=sh
# A first checkout that died with its sandbox leaves these.
rm -f .git/index.lock .git/HEAD.lock
