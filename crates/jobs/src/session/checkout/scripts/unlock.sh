# shellcheck shell=sh
# A first checkout that died with its sandbox leaves these. No ref's own name can end so.
rm -f .git/*.lock
if [ -d .git/refs ] && command -v find >/dev/null; then
  find .git/refs -type f -name '*.lock' -exec rm -f {} +
fi
