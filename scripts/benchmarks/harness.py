"""Interleaved medians, in a state folder and a workspace of their own."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
NOBODY = 65534

# A job returns the seconds that count, so that it can leave its preparation out.
Job = Callable[[], float]


@dataclass
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    # The highest ratio of ours to theirs that meets the target; none if it is only reported.
    most: float | None
    unit: str = "s"

    def is_met(self) -> bool:
        return self.most is None or self.ours <= self.most * self.theirs

    def markdown(self) -> str:
        target = "" if self.most is None else f"≤ {self.most:.3g}"
        met = "" if self.most is None else "yes" if self.is_met() else "**no**"
        ratio = f"{self.ours / self.theirs:.3g}" if self.theirs else ""
        cells = [self.work, self.show(self.ours), f"{self.peer}: {self.show(self.theirs)}"]
        return "| " + " | ".join([*cells, ratio, target, met]) + " |"

    def show(self, value: float) -> str:
        if self.unit == "s" and value < 1:
            return f"{value * 1000:.3g} ms"
        return f"{value:.3g} {self.unit}".strip()


def interleave(jobs: Sequence[Job], rounds: int) -> list[float]:
    """Each job's median. They take turns, so that a busy moment falls on all of them."""
    for job in jobs:
        job()
    samples = [[job() for job in jobs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def program(*words: str | Path, statuses: Sequence[int] = (0,)) -> Job:
    """Times a program from its start to its exit, with its stdio on /dev/null."""
    arguments = [str(word) for word in words]
    path = shutil.which(arguments[0]) or arguments[0]
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    environment = dict(os.environ)

    def job() -> float:
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(path, arguments, environment, file_actions=quiet), 0)
        elapsed = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in statuses:
            raise RuntimeError(f"{arguments} ended with {os.waitstatus_to_exitcode(status)}")
        return elapsed

    return job


class Bench:
    """While it is entered, the current folder is its workspace."""

    def __init__(self) -> None:
        self.binary = Path(os.environ["BELLJAR_BIN"]).resolve()
        self.root = Path(tempfile.mkdtemp(prefix="belljar-bench-")).resolve()
        self.workspace = self.root / "work"
        self.state = self.root / "state"

    def __enter__(self) -> "Bench":
        self.workspace.mkdir()
        os.chdir(self.workspace)
        os.environ.update(BELLJAR_HOME=str(self.state), BELLJAR_BIN=str(self.binary))
        return self

    def __exit__(self, *_: object) -> None:
        os.chdir(REPOSITORY)
        if names := [folder.name for folder in self.state.glob("sandboxes/*")]:
            self.belljar("rm", "--force", *names)
        shutil.rmtree(self.root)

    def belljar(self, *words: str | Path) -> str:
        """Runs a command that is not timed, and returns its stdout."""
        command = [self.binary, *words]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()

    def timed(self, *words: str | Path) -> Job:
        return program(self.binary, *words)

    def bubblewrap(self) -> Job:
        """The reference sandbox, running `true` in the current folder."""
        return program(*self.bubblewrap_words())

    def bubblewrap_words(self) -> list[str]:
        words = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"]
        for link in filter(os.path.islink, ["/bin", "/lib", "/lib64"]):
            words += ["--symlink", os.readlink(link), link]
        words += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        return [*words, "--bind", os.getcwd(), os.getcwd(), "true"]
