# shellcheck shell=sh
need_checkout
git ls-files -z --cached --others --exclude-standard
