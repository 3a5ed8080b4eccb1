# shellcheck shell=bash
# The shell of the tests' images, a real registry, what pushes to it, and what maps many users.
source scripts/checks/common.sh

need /usr/share/doc/busybox-static:busybox-static docker-registry:docker-registry skopeo:skopeo \
  openssl:openssl /usr/bin/newuidmap:uidmap
