"""Code Mode beside Node, and beside Mastra's `createCodeMode`."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Row, interleave, program
from .typescript import CALLS, mastra, run, runner


def measure(bench: Bench) -> Iterator[Row]:
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True).strip()
    Path("one.ts").write_text("return 1")
    cold, node = interleave([bench.timed("code", "one.ts"), program("node", "-e", "0")], 100)
    yield Row("`code` from cold", cold, f"`node -e 0` ({version})", node, 0.25)

    with (
        runner(bench.binary.parent / "examples" / "program_cost") as belljar,
        mastra("none", "program") as local,
    ):
        for work, source, result, rounds, times_faster in [
            ("A trivial program in a live sandbox", "return 1", "1", 40, 30),
            ("1,000 sequential tool calls", CALLS, "1000", 15, 3),
        ]:
            jobs = [run(each, source, result) for each in (belljar, local)]
            ours, theirs = interleave(jobs, rounds)
            yield Row(work, ours, "Mastra `LocalSandbox`", theirs, 1 / times_faster)
