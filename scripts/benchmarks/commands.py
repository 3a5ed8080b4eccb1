"""What a live sandbox adds to a command, and to its output."""

import subprocess
from collections.abc import Iterator

from .harness import Bench, Row, interleave, program
from .processes import field, own_processes

GIBIBYTE = "head -c 1G /dev/zero"


def measure(bench: Bench) -> Iterator[Row]:
    example = bench.binary.parent / "examples" / "command_cost"
    inside, outside = map(float, subprocess.check_output([example]).split())
    yield Row("`true` through the library", inside, "`std::process::Command`", outside, 1.1)

    bench.belljar("create", "live")
    through_exec = program("sh", "-c", f"{bench.binary} exec live -- {GIBIBYTE} | wc -c")
    through_cat = program("sh", "-c", f"{GIBIBYTE} | cat | wc -c")
    ours, theirs = interleave([through_exec, through_cat], 7)
    yield Row("1 GiB of stdout through `exec`", ours, "`cat`", theirs, 1.1)

    words = [str(bench.binary), "exec", "live", "--", "sh", "-c", f"{GIBIBYTE}; cat"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout
        for _ in range(1024):
            client.stdout.read(1 << 20)
        peaks = [field(pid, "status", "VmHWM") for pid in [client.pid, *own_processes(bench)]]
    yield Row(
        "Peak memory of all its processes meanwhile", sum(peaks) / 1024, "limit", 50, 1, "MiB"
    )
