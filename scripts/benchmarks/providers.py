"""A command in a live remote sandbox, beside each engine's own way to run one."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .harness import REPOSITORY, Bench, Row, interleave, program

IMAGE = "example.com/full:test"


def measure(bench: Bench) -> Iterator[Row]:
    if os.geteuid() or not Path("/sys/fs/cgroup/memory").is_dir() or not shutil.which("micromamba"):
        print("providers: skipped: the engines need root, cgroup v1, micromamba", file=sys.stderr)
        return
    scripts, rows = REPOSITORY / "scripts", bench.root / "rows"
    subprocess.run([scripts / "engines/fetch"], check=True, stdout=sys.stderr)
    again = f"from {__name__} import beside_engines; beside_engines({str(rows)!r})"
    words = [str(scripts / "engines/run"), str(bench.binary), sys.executable, "-c", again]
    subprocess.run(words, check=True, env={**os.environ, "PYTHONPATH": str(scripts)})
    yield from pickle.loads(rows.read_bytes())


def beside_engines(rows: str) -> None:
    with Bench() as bench:
        Path(rows).write_bytes(pickle.dumps(list(compare(bench))))


def compare(bench: Bench) -> Iterator[Row]:
    engines = Path(os.environ["BELLJAR_TEST_ENGINES"])

    def create(provider: str, *options: str) -> str:
        bench.belljar("create", provider, "--provider", provider, "--no-workspace", *options)
        address = bench.state / "sandboxes" / provider / "data/remote.json"
        return str(json.loads(address.read_text())["id"])

    container = create("docker", "--image", IMAGE)
    guest = "--guest-image=example.com/guest:test"
    pod = create("kubernetes", "--image", IMAGE, guest, "--trust-network-policy")
    create("ssh", "--host", "far")
    peers = [
        ("docker", "`docker exec`", program(engines / "docker", "exec", container, "true"), 0.1),
        (
            "kubernetes",
            "`kubectl exec`",
            program(engines / "kubectl", "exec", pod, "-c", "sandbox", "--", "true"),
            0.1,
        ),
        ("ssh", "`ssh`", program("ssh", "far", "true"), None),
    ]
    for provider, peer, job, most in peers:
        ours, theirs = interleave([bench.timed("exec", provider, "true"), job], 40)
        yield Row(f"`exec -- true` on `{provider}`", ours, peer, theirs, most)
