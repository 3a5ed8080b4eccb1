"""Finds Belljar's own processes, and reads their counters."""

import re
import subprocess
from pathlib import Path

from .harness import Bench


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
