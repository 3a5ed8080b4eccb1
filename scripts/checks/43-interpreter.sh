# shellcheck shell=bash
# The interpreter, on real Jupyter kernels.
source scripts/checks/common.sh
jupyter_kernels

cargo test --locked --workspace --test suite -- --test-threads 3 on_kernels::
