"""Code Mode beside Mastra's `createCodeMode`, which needs Node 22.13 or later on PATH."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .harness import REPOSITORY, Bench, Job, Row, interleave, program

MASTRA = REPOSITORY / "target" / "tools" / "mastra"
PACKAGES = ["@mastra/core@1.85.0", "zod@4"]
LEAST_NODE = (22, 13)
CALLS = "let n = 0; while (n < 1000) ({ n } = await external_next({ n })); return n"


def measure(bench: Bench) -> Iterator[Row]:
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True).strip()
    Path("one.ts").write_text("return 1")
    cold, node = interleave([bench.timed("code", "one.ts"), program("node", "-e", "0")], 100)
    yield Row("`code` from cold", cold, f"`node -e 0` ({version})", node, 0.25)

    if tuple(map(int, version.split("."))) < LEAST_NODE:
        sys.exit(f"Mastra needs Node 22.13 or later first on PATH, and this is {version}")
    with (
        runner(bench.binary.parent / "examples" / "program_cost") as belljar,
        runner("node", install_mastra()) as mastra,
    ):
        for work, source, result, rounds, times_faster in [
            ("A trivial program in a live sandbox", "return 1", "1", 40, 30),
            ("1,000 sequential tool calls", CALLS, "1000", 15, 3),
        ]:
            jobs = [run(each, source, result) for each in (belljar, mastra)]
            ours, theirs = interleave(jobs, rounds)
            yield Row(work, ours, "Mastra `LocalSandbox`", theirs, 1 / times_faster)


def install_mastra() -> Path:
    """Returns the script that drives it, which must lie beside the packages."""
    if not (MASTRA / "node_modules" / "@mastra" / "core").exists():
        options = ["--prefix", str(MASTRA), "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, *PACKAGES], check=True, stdout=sys.stderr)
    return Path(shutil.copy(Path(__file__).with_name("mastra_code_mode.mjs"), MASTRA))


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
