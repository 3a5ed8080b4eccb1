# shellcheck shell=bash
# Installs Belljar in each way that the README offers, and uses it outside the checkout.
source scripts/checks/common.sh
need man:man-db jq:jq
checkout=$PWD
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
chmod 755 "$place"

# Unoptimised, so that it shares the tests' dependencies, and beside the release's one-threaded link.
# It installs the last commit.
cargo install --quiet --locked --debug --target-dir target --root "$place/cargo" \
  --git "file://$checkout" --rev "$(git rev-parse HEAD)" belljar-cli &
installer=$!
scripts/dist
wait "$installer"

as_user=()
((EUID != 0)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# try PREFIX   Does the main job as an ordinary user, with nothing but that installation.
try() {
  local home
  home=$(mktemp -d -p "$place")
  ((EUID != 0)) || chown 65534:65534 "$home"
  (cd "$home" && "${as_user[@]}" env -i HOME="$home" PATH="$1/bin:/usr/bin:/bin" sh -eu) \
    <"$checkout/packaging/try.sh"
}

(cd target/dist && sha256sum --check --quiet SHA256SUMS)
mkdir "$place/tarball"
tar -xzf target/dist/*.tar.gz -C "$place/tarball" --strip-components=1
[[ $(ldd "$place/tarball/bin/belljar") == *"statically linked"* ]]
[[ $(man -M "$place/tarball/share/man" belljar-app-deploy) == *--health-timeout* ]]
grep -q '^rquickjs-sys' "$place/tarball/share/doc/belljar/copyright"
try "$place/tarball"

root=$place/debian
profile=$root/etc/apparmor.d/belljar
mkdir -p "$root/etc/apparmor.d/abi" "$root/var/lib/dpkg"
in_root() {
  PATH=$PATH:/usr/sbin:/sbin dpkg --root="$root" --log=/dev/null --force-not-root \
    --force-script-chrootless "$@" >/dev/null
}
in_root --install target/dist/*.deb
[[ ! -L $profile && -s $root/usr/share/bash-completion/completions/belljar ]]
try "$root/usr"
touch "$root/etc/apparmor.d/abi/4.0"
in_root --install target/dist/*.deb
cmp "$root$(readlink "$profile")" packaging/apparmor/belljar
in_root --remove belljar
[[ ! -L $profile && ! -e $root/usr/bin/belljar ]]

try "$place/cargo"

# The wheel, in a project's own environment, with the system's Python and nothing else on PATH.
need /usr/bin/python3:python3
python_tools 'pip>=22.3'
project=$place/python/project
/usr/bin/python3 -m venv --without-pip "$project/.venv"
pip --python "$project/.venv/bin/python" install --quiet --no-compile target/dist/*.whl
((EUID != 0)) || chown -hR 65534:65534 "$place/python"
(cd "$project" && "${as_user[@]}" env -i HOME="$place/python" PATH=/usr/bin:/bin .venv/bin/python) \
  <packaging/try_wheel.py
try "$project/.venv"

# The README's command gives the packages' binary, which is built by now.
cargo install --quiet --locked --path crates/cli --target-dir target --root "$place/checkout"
[[ $(ldd "$place/checkout/bin/belljar") == *"statically linked"* ]]

# What is shipped is linked and optimised differently from what the other checks ran.
BELLJAR_TEST_BINARY=$place/tarball/bin/belljar \
  cargo test --locked --workspace --test suite -- --quiet --skip on_engines:: --skip on_debian:: \
  --skip real_agents:: --skip lived_in:: --skip on_kernels::
