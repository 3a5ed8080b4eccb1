# shellcheck shell=sh
# BRANCH COMMIT
# Prints "yes" if BRANCH has COMMIT in its history.
! git merge-base --is-ancestor "$2" "refs/heads/$1" 2>/dev/null || echo yes
