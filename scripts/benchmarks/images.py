"""A start from a stored image, as an ordinary user, beside bubblewrap and rootless Podman."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

from .harness import REPOSITORY, Bench, Row, interleave, program

NOBODY = 65534
IMAGE = "localhost/debian:bookworm"


def measure(bench: Bench) -> Iterator[Row]:
    if not shutil.which("podman"):
        print("images: skipped: install podman", file=sys.stderr)
        return
    made = subprocess.check_output([REPOSITORY / "scripts/images/debian"], text=True).strip()
    archive, home = shutil.copy(made, bench.root), bench.root / "home"
    home.mkdir()
    user = ["env", "-i", f"HOME={home}", f"XDG_RUNTIME_DIR={home}", "PATH=/usr/sbin:/usr/bin:/bin"]
    if os.geteuid() == 0:
        bench.root.chmod(0o755)
        for folder in (home, bench.workspace):
            os.chown(folder, NOBODY, NOBODY)
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *user]
    belljar = [*user, shutil.copy(bench.binary, bench.root)]
    # The option lets it work for a user who has no subordinate ids.
    podman = [*user, "podman", "--storage-driver=overlay"]
    podman += ["--storage-opt=overlay.ignore_chown_errors=true"]
    container = ["run", "--rm", "--network=none", "--cgroups=disabled"]
    container += [f"--volume={bench.workspace}:{bench.workspace}", IMAGE, "true"]
    try:
        program(*belljar, "image", "load", archive)()
        program(*podman, "load", "--input", archive)()
        jobs = [
            program(*belljar, "run", "--image", IMAGE, "true"),
            program(*user, *bench.bubblewrap_words()),
            program(*podman, *container),
            program(*user, "true"),
        ]
        *times, as_user = interleave(jobs, 60)
    finally:
        program(*podman, "rmi", "--all", "--force")()
        # This ends the process that holds its user namespace.
        program(*podman, "system", "migrate")()
    # Becoming the user is no part of any of them.
    ours, bubblewrap, rootless = (time - as_user for time in times)
    yield Row("`run --image debian -- true`", ours, "bubblewrap", bubblewrap, 1.5)
    yield Row("`run --image debian -- true`", ours, "rootless Podman", rootless, None)
