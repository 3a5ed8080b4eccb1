# shellcheck shell=sh
# It also runs in the Git folder of a submodule whose files are gone.
[ -e .git ] || export GIT_DIR=. GIT_WORK_TREE=.
git pack-objects --revs --stdout --quiet --delta-base-offset
