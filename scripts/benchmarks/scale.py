"""Sandboxes at rest, and what lists and creation cost among thousands."""

import json
import os
import re
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

from .harness import Bench, Job, Row, interleave, program
from .processes import field, own_processes
from .serve import first_command, post, request, serving

IDLE = 300
FEW, MANY, MOST = 100, 2000, 5000
# A sandbox last wakes 30 seconds after its work.
SETTLING = 32
# No more sandboxes are made once the machine has less memory left than this, in KiB.
RESERVE = 2 << 20
POLICY = f"""
[caps]
sandboxes = {MOST + 1}
client-timeout = "1h"
[defaults]
disk = "1G"
[quota]
disk = "{MOST + 1}G"
"""


def measure(bench: Bench) -> Iterator[Row]:
    yield from idle(bench)
    yield from crowd(bench)


def idle(bench: Bench) -> Iterator[Row]:
    names = ["probe"]

    def start_one_more() -> float:
        bench.belljar("stop", "probe")
        return start()

    def grow_to(count: int) -> tuple[float, float]:
        while len(names) < count:
            names.append(f"idle-{len(names)}")
            bench.belljar("run", "--name", names[-1], "true")
        ours, reference = interleave([start_one_more, bench.bubblewrap()], 60)
        return ours, reference

    bench.belljar("create", "probe")
    start = bench.timed("start", "probe")
    (tenth, early), (last, late) = grow_to(10), grow_to(IDLE)
    # Each is scaled by bubblewrap's time beside it, because the two cannot be interleaved.
    yield Row(f"Starting the {IDLE}th sandbox", last * early / late, "the 10th", tenth, 1.1)

    time.sleep(SETTLING)
    processes = own_processes(bench)
    # A guest hides its memory from its own user.
    if os.geteuid() == 0:
        each = sum(field(pid, "smaps_rollup", "Pss") for pid in processes) / 1024 / IDLE
        yield Row("An idle sandbox's memory (PSS)", each, "limit", 0.75, 1, "MiB")
    yield Row("Its processes", len(processes) / IDLE, "limit", 3, 1, "")

    def switches() -> int:
        threads = [task for pid in processes for task in os.listdir(f"/proc/{pid}/task")]
        return sum(field(int(task), "status", "voluntary_ctxt_switches") for task in threads)

    before = switches()
    time.sleep(5)
    yield Row(f"Wake-ups of {IDLE} idle sandboxes in 5 s", switches() - before, "limit", 0, 1, "")
    bench.belljar("rm", *names)


class Tenant:
    """Its sandboxes are temporary, so they go with the server whatever happens."""

    def __init__(self, bench: Bench, connection: HTTPConnection, name: str) -> None:
        self.binary, self.connection = bench.binary, connection
        self.token = bench.belljar("token", "create", name)
        self.state = bench.state / "belljar-tenants" / name
        self.count = 0

    def grow_to(self, count: int) -> None:
        while self.count < count and available_memory() > RESERVE:
            name = f"s{self.count:04}"
            post(self.connection, "/v1/sandboxes", self.token, name=name, temporary=True)
            self.count += 1

    def ls(self, *options: str) -> Job:
        return program("env", f"BELLJAR_HOME={self.state}", self.binary, "ls", *options)

    def page(self) -> Job:
        return lambda: request(self.connection, f"GET /v1/sandboxes?limit={FEW}", self.token)

    def one_more(self) -> Job:
        return first_command(self.connection, self.token, temporary=True)

    def running(self) -> int:
        """How many are running. Every tenth has to run a command."""
        headers = {"Authorization": f"Bearer {self.token}"}
        self.connection.request("GET", "/v1/sandboxes", None, headers)
        listed = json.load(self.connection.getresponse())
        names = [sandbox["name"] for sandbox in listed if sandbox["state"] == "running"]
        for name in names[::10]:
            post(self.connection, f"/v1/sandboxes/{name}/exec", self.token, command=["true"])
        return len(names)


def crowd(bench: Bench) -> Iterator[Row]:
    policy = bench.root / "policy.toml"
    policy.write_text(POLICY)
    with serving(bench, "--policy", str(policy)) as connection:
        few, many = (Tenant(bench, connection, name) for name in ("few", "many"))
        at_first = available_memory()
        few.grow_to(FEW)
        alone, early = interleave([few.one_more(), bench.bubblewrap()], 40)
        many.grow_to(MANY)
        among, limit = f"among {many.count:,}", ("--limit", str(FEW))
        for work, jobs, most in [
            (f"`ls --limit {FEW}` {among}", [many.ls(*limit), few.ls(*limit)], 1.1),
            (f"A page of {FEW} over HTTP {among}", [many.page(), few.page()], 1.1),
            (
                f"Create and first command under a quota, {among}",
                [many.one_more(), few.one_more()],
                1.5,
            ),
        ]:
            ours, theirs = interleave(jobs, 40)
            yield Row(work, ours, f"among {FEW}", theirs, most)
        ours, theirs = interleave([many.ls(), few.ls()], 5)
        yield Row(f"`ls` of all {many.count:,}", ours, f"of {FEW}", theirs, None)

        many.grow_to(MOST - few.count)
        count = few.count + many.count
        taken = (at_first - available_memory()) / 1024 / count
        crowded, late = interleave([few.one_more(), bench.bubblewrap()], 40)
        live = few.running() + many.running()
        yield Row(f"Of {MOST:,} sandboxes, those that are not live", MOST - live, "limit", 0, 1, "")
        work = "All the memory that each takes, the kernel's too"
        yield Row(work, taken, "the limit of its PSS", 0.75, None, "MiB")
        work = f"Another tenant's create and first command, beside {count:,}"
        yield Row(work, crowded * early / late, f"beside {FEW}", alone, None)


def available_memory() -> int:
    found = re.search(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())
    assert found
    return int(found[1])
