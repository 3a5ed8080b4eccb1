# shellcheck shell=sh
git index-pack --stdin >/dev/null
