# shellcheck shell=bash disable=SC2034
# Where the virtual machine's parts are kept. Sourced by `build` and `run`.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=$(realpath -m "${BELLJAR_VM_CACHE:-$here/../../target/tools/vm}")
# The Debian release that supplies the kernel. The rest is always Debian 12.
kernel_release=${BELLJAR_VM_KERNEL:-bookworm}
tools=$cache/tools
machine=$cache/$kernel_release
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "vm: $*" >&2
    exit 125
}

# A part is rebuilt when its recipe has changed.
recipe() { sha256sum <"$here/build"; }
is_current() { [[ -f $1/recipe && $(<"$1/recipe") == "$(recipe)" ]]; }
