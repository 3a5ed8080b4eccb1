"""Starting sandboxes, running commands, streaming output, and sandboxes at rest."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Row, interleave, program

IDLE_SANDBOXES = 300
GIBIBYTE = "head -c 1G /dev/zero"


def measure(bench: Bench) -> Iterator[Row]:
    bench.belljar("create", "live")
    run, execute, bubblewrap = interleave(
        [bench.timed("run", "true"), bench.timed("exec", "live", "true"), bench.bubblewrap()], 300
    )
    yield Row("`run -- true`", run, "bubblewrap", bubblewrap, 1)
    yield Row("`exec -- true`", execute, "bubblewrap", bubblewrap, 0.5)

    example = bench.binary.parent / "examples" / "command_cost"
    inside, outside = map(float, subprocess.check_output([example]).split())
    yield Row("`true` through the library", inside, "`std::process::Command`", outside, 1.5)

    yield from streaming(bench)
    bench.belljar("rm", "live")
    yield from idle(bench)


def streaming(bench: Bench) -> Iterator[Row]:
    through_exec = program("sh", "-c", f"{bench.binary} exec live -- {GIBIBYTE} | wc -c")
    through_cat = program("sh", "-c", f"{GIBIBYTE} | cat | wc -c")
    ours, theirs = interleave([through_exec, through_cat], 7)
    yield Row("1 GiB of stdout through `exec`", ours, "`cat`", theirs, 1.5)

    words = [str(bench.binary), "exec", "live", "--", "sh", "-c", f"{GIBIBYTE}; cat"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout
        for _ in range(1024):
            client.stdout.read(1 << 20)
        peaks = [field(pid, "status", "VmHWM") for pid in [client.pid, *own_processes(bench)]]
    yield Row(
        "Peak memory of all its processes meanwhile", sum(peaks) / 1024, "limit", 50, 1, "MiB"
    )


def idle(bench: Bench) -> Iterator[Row]:
    def start_one_more() -> float:
        bench.belljar("stop", "probe")
        return start()

    def grow_to(count: int) -> tuple[float, float]:
        for number in range(len(list(bench.state.glob("sandboxes/*"))), count):
            bench.belljar("run", "--name", f"idle-{number}", "true")
        ours, reference = interleave([start_one_more, bench.bubblewrap()], 60)
        return ours, reference

    bench.belljar("create", "probe")
    start = bench.timed("start", "probe")
    (tenth, early), (last, late) = grow_to(10), grow_to(IDLE_SANDBOXES)
    # Each is scaled by bubblewrap's time beside it, because the two cannot be interleaved.
    yield Row("Starting the 300th sandbox", last * early / late, "the 10th", tenth, 1.1)

    processes = own_processes(bench)
    each = sum(field(pid, "smaps_rollup", "Pss") for pid in processes) / 1024 / IDLE_SANDBOXES
    yield Row("An idle sandbox's memory (PSS)", each, "limit", 3, 1, "MiB")

    def switches() -> int:
        threads = [task for pid in processes for task in os.listdir(f"/proc/{pid}/task")]
        return sum(field(int(task), "status", "voluntary_ctxt_switches") for task in threads)

    time.sleep(1)
    before = switches()
    time.sleep(5)
    yield Row("Wake-ups of 300 idle sandboxes in 5 s", switches() - before, "limit", 0, 1, "")


def field(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert found
    return int(found[1])


def own_processes(bench: Bench) -> list[int]:
    """The keepers of this state folder, and the launchers, guests and helpers beneath them."""
    table = subprocess.check_output(["ps", "-eww", "-o", "pid=,ppid=,comm=,args="], text=True)
    rows = [line.split(maxsplit=3) for line in table.splitlines()]
    found = {int(pid) for pid, _, _, words in rows if f"__keeper {bench.state}" in words}
    for _ in ("launchers", "guests", "helpers"):
        found |= {int(row[0]) for row in rows if int(row[1]) in found and row[2] == "belljar"}
    return sorted(found)
