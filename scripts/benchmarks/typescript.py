"""The Mastra adapter beside Mastra's own `LocalSandbox`, both called from Node."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .harness import REPOSITORY, Bench, Job, Row, interleave

CALLS = "let n = 0; while (n < 1000) ({ n } = await external_next({ n })); return n"


def measure(bench: Bench) -> Iterator[Row]:
    with (
        mastra("belljar", "command") as belljar,
        mastra("none", "command") as bare,
        mastra("bwrap", "command") as bubblewrap,
    ):
        jobs = [run(each, "true", "0") for each in (belljar, bare, bubblewrap)]
        ours, without, isolated = interleave(jobs, 500)
    work = "`executeCommand('true')`"
    yield Row(work, ours, "`LocalSandbox` without isolation", without, 1)
    yield Row(work, ours, "`LocalSandbox` with bubblewrap", isolated, 1 / 4)

    with mastra("belljar", "program") as belljar, mastra("none", "program") as bare:
        for work, source, result, rounds, most in [
            ("A trivial Code Mode program", "return 1", "1", 60, 1 / 20),
            ("1,000 sequential tool calls", CALLS, "1000", 15, None),
        ]:
            jobs = [run(each, source, result) for each in (belljar, bare)]
            ours, theirs = interleave(jobs, rounds)
            yield Row(work, ours, "`LocalSandbox` without isolation", theirs, most)


@functools.cache
def project() -> Path:
    made = subprocess.check_output([REPOSITORY / "scripts" / "typescript-project"], text=True)
    return Path(made.strip())


def mastra(sandbox: str, work: str) -> AbstractContextManager["subprocess.Popen[str]"]:
    """`sandbox` is belljar, or LocalSandbox's isolation. `work` is command or program."""
    script = shutil.copy(Path(__file__).with_name("mastra.mjs"), project())
    # LocalSandbox runs a program with the `node` that it finds on PATH.
    variables = ["MASTRA_TELEMETRY_DISABLED=1", f"PATH={project() / 'bin'}:{os.environ['PATH']}"]
    return runner("env", *variables, "node", script, sandbox, work)


@contextmanager
def runner(*words: str | Path) -> Iterator["subprocess.Popen[str]"]:
    """A process that runs each line that it is sent, and answers with seconds and a result."""
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        yield it


def run(process: "subprocess.Popen[str]", source: str, expected: str) -> Job:
    def job() -> float:
        assert process.stdin and process.stdout
        print(source, file=process.stdin, flush=True)
        seconds, _, result = process.stdout.readline().strip().partition(" ")
        if result != expected:
            raise RuntimeError(f"{process.args!r} answered {result!r}")
        return float(seconds)

    return job
