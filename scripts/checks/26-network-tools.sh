#!/usr/bin/env bash
# The real clients and the tools that the network tests use.
set -euo pipefail
# shellcheck source=scripts/checks/common.sh
source scripts/checks/common.sh

need curl:curl git:git ip:iproute2 openssl:openssl socat:socat /usr/bin/pip3:python3-pip \
  wget:wget /usr/bin/javac:default-jdk-headless /usr/share/doc/python3-grpcio:python3-grpcio
