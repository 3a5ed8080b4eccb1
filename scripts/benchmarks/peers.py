"""A start beside nono and Sandlock, which are called in this process, as their users call them."""

import importlib
import site
import subprocess
import time
from collections.abc import Callable, Iterator

from .harness import REPOSITORY, Bench, Job, Row, interleave

READABLE = ["/usr", "/etc", "/proc"]
TRUE = ["/usr/bin/true"]


def install() -> None:
    script = "source scripts/checks/common.sh && python_tools 'nono-py==0.16.*' 'sandlock==0.9.*'"
    subprocess.run(["bash", "-ec", script], cwd=REPOSITORY, check=True)
    for packages in REPOSITORY.glob("target/tools/python/lib/*/site-packages"):
        site.addsitedir(str(packages))


def timed(run: Callable[[], int]) -> Job:
    def job() -> float:
        start = time.perf_counter()
        if status := run():
            raise RuntimeError(f"{run.__name__} ended with {status}")
        return time.perf_counter() - start

    return job


def measure(bench: Bench) -> Iterator[Row]:
    install()
    nono, sandlock = map(importlib.import_module, ["nono_py", "sandlock"])
    workspace = str(bench.workspace)

    def in_nono() -> int:
        allowed = nono.CapabilitySet()
        for folder in READABLE:
            allowed.allow_path(folder, nono.AccessMode.READ)
        allowed.allow_path(workspace, nono.AccessMode.READ_WRITE)
        allowed.block_network()
        return int(nono.sandboxed_exec(allowed, TRUE, cwd=workspace).exit_code)

    def in_sandlock() -> int:
        sandbox = sandlock.Sandbox(fs_readable=READABLE, fs_writable=[workspace])
        return int(sandbox.run(TRUE).exit_code)

    jobs = [bench.timed("run", "true"), timed(in_nono), timed(in_sandlock)]
    ours, *theirs = interleave(jobs, 200)
    for peer, taken in zip(["nono", "Sandlock"], theirs, strict=True):
        yield Row("`run -- true`", ours, peer, taken, None)
