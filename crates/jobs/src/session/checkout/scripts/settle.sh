# shellcheck shell=sh
# Git reads again each file that is as new as the index, so a base's index is written last.
git update-index -q --refresh --force-write-index || true
