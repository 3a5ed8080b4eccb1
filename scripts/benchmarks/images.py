"""A pull and a start of an image, as an ordinary user, beside bubblewrap and rootless Podman."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .harness import NOBODY, REPOSITORY, Bench, Job, Row, interleave, program

IMAGE = "localhost/debian:bookworm"

Words = Sequence[str | Path]


@contextmanager
def registry(folder: Path) -> Iterator[str]:
    """Serves one for as long as it is entered, and gives its address."""
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    config, log = folder.with_suffix(".yml"), folder.with_suffix(".log")
    settings = {"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}}
    config.write_text(json.dumps(settings))
    with log.open("w") as output:
        words = ["docker-registry", "serve", str(config)]
        server = subprocess.Popen(words, stdout=output, stderr=output)
    try:
        while not (found := re.search(r'listening on ([^"]+)"', log.read_text())):
            if server.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.05)
        yield found[1]
    finally:
        server.kill()
        server.wait()


def from_nothing(pull: Job, remove: Job) -> Job:
    def job() -> float:
        # Neither is to wait for the other's files to reach the disk.
        os.sync()
        elapsed = pull()
        remove()
        return elapsed

    return job


def pull(bench: Bench, archive: str | Path, belljar: Words, podman: Words) -> Row:
    """Into an empty store, from a registry on this machine."""
    with registry(bench.root / "registry") as address:
        name = f"{address}/debian:bookworm"
        push = ["skopeo", "--insecure-policy", "copy", "--quiet", "--dest-tls-verify=false"]
        subprocess.run([*push, f"oci-archive:{archive}", f"docker://{name}"], check=True)
        pulls = [[*belljar, "image", "pull"], [*podman, "pull", "--tls-verify=false"]]
        removals = [[*belljar, "image", "rm"], [*podman, "rmi"]]
        jobs = [
            from_nothing(program(*words, name), program(*removal, name))
            for words, removal in zip(pulls, removals, strict=True)
        ]
        ours, theirs = interleave(jobs, 7)
    return Row("`image pull` of Debian, 120 MB unpacked", ours, "rootless Podman", theirs, 1)


def measure(bench: Bench) -> Iterator[Row]:
    if missing := [it for it in ("podman", "runc", "docker-registry") if not shutil.which(it)]:
        print(f"images: skipped: install {' and '.join(missing)}", file=sys.stderr)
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
    # crun refuses a host that has both versions of cgroups.
    container = ["--runtime=runc", "run", "--rm", "--network=none"]
    container += [f"--volume={bench.workspace}:{bench.workspace}", IMAGE, "true"]
    try:
        yield pull(bench, archive, belljar, podman)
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
    ours, bubblewrap, rootless = (taken - as_user for taken in times)
    yield Row("`run --image debian -- true`", ours, "bubblewrap", bubblewrap, 1.5)
    yield Row("`run --image debian -- true`", ours, "rootless Podman", rootless, None)
