# shellcheck shell=bash
source scripts/checks/common.sh
home=$TOOLS/cargo-deny
if [[ ! -x $home/bin/cargo-deny ]]; then
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$home" -c conda-forge cargo-deny=0.19
  else
    cargo install --locked --root "$home" cargo-deny@0.19.0
  fi
fi
"$home/bin/cargo-deny" --locked check --deny warnings licenses sources
