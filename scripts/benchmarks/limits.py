"""What cgroups add to the start of a sandbox."""

from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Row, interleave


def measure(bench: Bench) -> Iterator[Row]:
    limits = ["--memory", "256M", "--pids", "128"]
    jobs = [bench.timed("run", *limits, "--", "true"), bench.timed("run", "--", "true")]
    limited, plain = interleave(jobs, 200)
    # On v2 the time is systemd's and the kernel's, so it is only reported.
    version, most = (2, None) if Path("/sys/fs/cgroup/cgroup.controllers").exists() else (1, 1.25)
    work = f"`run {' '.join(limits)} -- true`, cgroup v{version}"
    yield Row(work, limited, "without limits", plain, most)
