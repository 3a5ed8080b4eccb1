# shellcheck shell=sh
# Git moves to a branch even if it cannot write the files, as on a full disk, and may exit 0.
git diff --quiet --ignore-submodules || refuse "some files are not as they were committed"
