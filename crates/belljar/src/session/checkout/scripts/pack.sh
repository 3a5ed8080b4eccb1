# shellcheck shell=sh
git pack-objects --revs --stdout --quiet --delta-base-offset
