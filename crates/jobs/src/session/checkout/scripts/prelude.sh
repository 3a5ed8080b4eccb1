# shellcheck shell=sh
# Comes before each of the other scripts. They run in the sandbox, at the top of a checkout.
# Exit 3 means that work is in the way, and 4 that there is no checkout.
set -eu
command -v git >/dev/null || exit 127
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
export GIT_CEILING_DIRECTORIES="${PWD%/*}" GIT_LITERAL_PATHSPECS=1 GIT_LFS_SKIP_SMUDGE=1

# Git without the checkout's hooks.
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
# Git as the checkout's own programs would run it.
git_with_hooks() { (unset GIT_LITERAL_PATHSPECS && command git "$@"); }
# The id of an object, or nothing.
id_of() { git rev-parse --quiet --verify "$1" || true; }
refuse() { echo "fatal: $1" >&2 && exit 3; }
need_checkout() { [ -e .git ] || { echo "fatal: the workspace has no .git" >&2 && exit 4; }; }

need_branch() {
  need_checkout
  [ "$(git symbolic-ref --quiet HEAD)" = "refs/heads/$1" ] ||
    refuse "the checkout is not on the session's branch, $1"
}

# GIT-FOLDER   Sets $scratch to an empty folder in it, which goes when the script ends.
make_scratch() {
  scratch=$1/belljar-scratch-$$
  trap 'rm -rf "$scratch"' EXIT
  rm -rf "$scratch" && mkdir "$scratch"
}

# GIT-FOLDER   The path of each Git LFS object that the remote is not known to have.
new_lfs_objects() {
  [ -d "$1/lfs/objects" ] || return 0
  { cat "$1/lfs/belljar-on-remote" 2>/dev/null || true; find "$1/lfs/objects" -type f; } |
    awk -F / 'NF == 1 { known[$0] } NF > 1 && !($NF in known)'
}
