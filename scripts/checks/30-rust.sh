# shellcheck shell=bash
source scripts/checks/common.sh
# Sandboxes see the system's programs, so these must not be a version manager's.
need cc:build-essential /usr/bin/git:git /usr/bin/python3:python3 /usr/bin/curl:curl \
  /usr/bin/ps:procps /usr/bin/less:less /usr/bin/pip3:python3-pip /usr/share/doc/python3-venv:python3-venv \
  unshare:util-linux /usr/sbin/mkfs.ext4:e2fsprogs /usr/bin/perl:perl /usr/bin/ssh:openssh-client \
  fakeroot:fakeroot /usr/bin/git-lfs:git-lfs /usr/bin/strace:strace

# 32-debian.sh, 33-lived-in.sh, 42-agents.sh, 43-interpreter.sh and 50-engines.sh run the rest.
# Half of a test's time goes on waiting.
cargo test --locked --workspace -- --test-threads $((2 * $(nproc))) --skip on_engines:: --skip on_debian:: \
  --skip real_agents:: --skip lived_in:: --skip on_kernels::
