# shellcheck shell=bash
# Runs the tests in scripts/vm/tests.txt on an older kernel with cgroup v2 and systemd.
source scripts/checks/common.sh
# shellcheck source=/dev/null
[[ $(source /etc/os-release && echo "${VERSION_CODENAME:-}") == bookworm && $(uname -m) == x86_64 ]] ||
  skip "the virtual machine needs Debian 12 on x86-64"
((EUID == 0)) || [[ -d $TOOLS/vm ]] || skip "run 'sudo scripts/vm/build' once"
need cc:build-essential jq:jq /usr/sbin/mkfs.ext4:e2fsprogs /usr/share/doc/perl:perl

list=$(realpath "${BELLJAR_VM_TESTS:-scripts/vm/tests.txt}")
built=$(cargo test --locked --workspace --test suite --no-run --message-format json-render-diagnostics)
executable() { jq -r --arg name "$1" 'select(.target.name == $name) | .executable // empty' <<<"$built"; }
suite=$(executable suite)
belljar=$(executable belljar)

while read -r filter ways; do
  [[ $filter && $filter != \#* ]] || continue
  if [[ $("$suite" --list "${filter#!}") != *": test"* || ! $ways =~ ^((root|delegated|login) *)*$ ]]; then
    echo "$list: no test or no such way: $filter $ways" >&2
    exit 1
  fi
done <"$list"

scripts/vm/run --timeout 2400 --copy scripts/vm --copy "$list" --copy "$suite" --copy "$belljar" \
  -- "$PWD/scripts/vm/suite" "$list" "$suite" "$belljar"
