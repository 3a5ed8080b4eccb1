# shellcheck shell=sh
# held       Prints the path of each Git LFS object. Exit 3 means that Git LFS is missing.
# new        The same, for those that the remote may lack.
# known      Reads the ids of objects that the remote has.
# check-out  Puts the objects' contents in place of their pointers.
case $1 in
  held)
    git lfs version >/dev/null 2>&1 || refuse "the sandbox has no git-lfs"
    git lfs install --local --skip-repo >/dev/null
    # The sandbox cannot reach the remote, so a file whose object it lacks stays a pointer.
    git config --local lfs.skipDownloadErrors true
    mkdir -p .git/lfs/objects && find .git/lfs/objects -type f
    ;;
  new) new_lfs_objects .git ;;
  known) cat >>.git/lfs/belljar-on-remote ;;
  check-out) git lfs checkout >&2 ;;
esac
