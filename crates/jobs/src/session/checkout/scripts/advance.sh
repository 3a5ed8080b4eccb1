# shellcheck shell=sh
# BRANCH FROM TO
# Moves a new fork of a base onto BRANCH, touching only the files that differ.
if [ "$2" != "$3" ]; then
  # A fork's files have new inodes. Nothing has edited them, so their times and sizes are enough.
  git -c core.checkStat=minimal -c core.trustCtime=false read-tree -m -u "$2" "$3" || exit 3
fi
git update-ref "refs/heads/$1" "$3"
git symbolic-ref HEAD "refs/heads/$1"
