# shellcheck shell=bash
# The shell of the tests' images, a real registry, and what pushes to it.
source scripts/checks/common.sh

need /usr/share/doc/busybox-static:busybox-static docker-registry:docker-registry skopeo:skopeo \
  openssl:openssl
