# shellcheck shell=sh
# URL OBJECT-FORMAT
# Makes a repository unless there is one, and prints its origin.
git rev-parse --resolve-git-dir .git >/dev/null 2>&1 ||
  git -c init.defaultBranch=belljar-unborn init --quiet --object-format="$2"
git config --local --get remote.origin.url || { git remote add origin "$1" && printf '%s\n' "$1"; }
git config --local --replace-all include.path belljar-identity '^belljar-identity$'
