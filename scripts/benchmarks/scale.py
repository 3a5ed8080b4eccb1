"""Sandboxes at rest."""

import os
import time
from collections.abc import Iterator

from .harness import Bench, Row, interleave
from .processes import field, own_processes

IDLE_SANDBOXES = 300


def measure(bench: Bench) -> Iterator[Row]:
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
    yield Row("An idle sandbox's memory (PSS)", each, "limit", 0.75, 1, "MiB")

    def switches() -> int:
        threads = [task for pid in processes for task in os.listdir(f"/proc/{pid}/task")]
        return sum(field(int(task), "status", "voluntary_ctxt_switches") for task in threads)

    time.sleep(1)
    before = switches()
    time.sleep(5)
    yield Row("Wake-ups of 300 idle sandboxes in 5 s", switches() - before, "limit", 0, 1, "")
