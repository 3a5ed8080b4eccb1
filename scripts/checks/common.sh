# shellcheck shell=bash
# What the checks and the benchmarks share. They run from the top of the repository.

TOOLS=$PWD/target/tools
export PATH=$PATH:$HOME/.cargo/bin

# need PATH-OR-PROGRAM:PACKAGE...   Installs the Debian packages of those that are missing.
need() {
  local pair missing=() as_root=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || [[ -e ${pair%%:*} ]] || missing+=("${pair#*:}")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "install these first: ${missing[*]}" >&2
    return 1
  fi
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# python_tools REQUIREMENT...   Installs them into one private environment, and puts it on PATH.
python_tools() {
  if [[ ! -x $TOOLS/python/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need /nonexistent:python3-venv
    python3 -m venv "$TOOLS/python"
  fi
  "$TOOLS/python/bin/pip" install --quiet --disable-pip-version-check "$@"
  PATH=$TOOLS/python/bin:$PATH
}

# jupyter_kernels   Installs Python's and Deno's, and names their environment in BELLJAR_TEST_KERNELS.
jupyter_kernels() {
  [[ -z ${BELLJAR_TEST_KERNELS:-} ]] || return 0
  need /usr/bin/python3:python3 /usr/share/doc/python3-venv:python3-venv
  # Some tests run as an ordinary user, who may not be able to enter the checkout.
  export BELLJAR_TEST_KERNELS=/var/tmp/belljar-test-kernels-$EUID
  mkdir -p "$BELLJAR_TEST_KERNELS"
  if [[ -L $BELLJAR_TEST_KERNELS || ! -O $BELLJAR_TEST_KERNELS ]]; then
    echo "$BELLJAR_TEST_KERNELS is another user's" >&2
    return 1
  fi
  [[ -x $BELLJAR_TEST_KERNELS/bin/pip ]] || /usr/bin/python3 -m venv "$BELLJAR_TEST_KERNELS"
  "$BELLJAR_TEST_KERNELS/bin/pip" install --quiet --disable-pip-version-check \
    'ipykernel==7.4.*' 'deno==2.9.*' 'matplotlib==3.11.*' 'pandas==3.1.*'
}

# recent_node   Puts a Node first on PATH that Mastra and E2B's SDK run on.
recent_node() {
  local check='const [major, minor] = process.versions.node.split(".").map(Number);
    process.exitCode = Number(major * 1000 + minor < 22019)'
  ! node -e "$check" 2>/dev/null || return 0
  PATH=$TOOLS/node/bin:$PATH
  ! "$TOOLS/node/bin/node" -e "$check" 2>/dev/null || return 0
  if ! command -v micromamba >/dev/null; then
    echo "this needs Node 22.19 or later: put one on PATH, or micromamba to fetch it" >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$TOOLS/node" --override-channels \
    --channel conda-forge nodejs=22 >&2
  hash -r
}

# skip REASON   Ends a check that cannot run on this machine. In CI that is a failure.
skip() {
  echo "skipped: $1" >&2
  [[ -z ${BELLJAR_TEST_STRICT:-} ]] || exit 1
  echo "$0: $1" >>"${BELLJAR_TEST_SKIPS:-/dev/null}"
  exit 0
}

TARGET=$(uname -m)-unknown-linux-gnu
export RELEASE=$PWD/target/$TARGET/release

# build_release --bin belljar [--example NAME]...   Builds them as shipped, into $RELEASE.
build_release() {
  cargo build --locked --release --config crates/cli/.cargo/config.toml --target-dir target \
    --workspace "$@"
}
