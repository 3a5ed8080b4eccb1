"""Starting sandboxes and commands from the command line."""

from collections.abc import Iterator

from .harness import Bench, Row, interleave


def measure(bench: Bench) -> Iterator[Row]:
    bench.belljar("create", "live")
    run, execute, bubblewrap = interleave(
        [bench.timed("run", "true"), bench.timed("exec", "live", "true"), bench.bubblewrap()], 300
    )
    yield Row("`run -- true`", run, "bubblewrap", bubblewrap, 1)
    yield Row("`exec -- true`", execute, "bubblewrap", bubblewrap, 0.5)
