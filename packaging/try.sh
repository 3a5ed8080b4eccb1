#!/bin/sh
# The main job, with the `belljar` on PATH. Run it from an empty home folder.
set -eu
belljar() { command belljar "$@" </dev/null; }

echo private >key
mkdir project
cd project
belljar run -- sh -c 'echo built >out; test ! -e ~/key'
test "$(cat out)" = built

trap 'belljar rm --force dev' EXIT
belljar create dev --overlay >/dev/null
id=$(belljar spawn dev -- sh -c 'echo changed >out; echo finished')
belljar wait dev "$id" >/dev/null
test "$(belljar logs dev)" = finished
test "$(cat out)" = built
echo 'return (await external_read_file({ path: "out" })).content.trim() as string' >../read.ts
test "$(belljar code ../read.ts --sandbox dev)" = changed
belljar apply dev >/dev/null
test "$(cat out)" = changed
