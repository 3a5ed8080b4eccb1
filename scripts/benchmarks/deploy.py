"""A redeploy beside tar, and a small worker beside bubblewrap."""

import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .harness import Bench, Job, Row, interleave, program

FILES = 5000
# It starts in a millisecond or two, so that the time is Belljar's and not a runtime's.
SERVER = [
    "perl",
    "-e",
    'socket S, 2, 1, 0; bind S, pack "S n C4 x8", 2, $ENV{PORT}, 127, 0, 0, 1; listen S, 9; sleep',
]


def measure(bench: Bench) -> Iterator[Row]:
    yield small_worker(bench)
    yield from redeploys(bench)


def small_worker(bench: Bench) -> Row:
    Path("small").mkdir()
    Path("small/main.sh").write_text("true\n")
    ids = (f"w{number}" for number in itertools.count())

    def deploy_and_wait() -> float:
        worker = next(ids)
        deploy = bench.timed("worker", "deploy", "small", "small", "--id", worker, "--", "true")
        return deploy() + bench.timed("worker", "wait", "small", worker)()

    ours, theirs = interleave([deploy_and_wait, bench.bubblewrap()], 100)
    work = "`worker deploy` of a small worker into a live sandbox, then `worker wait`"
    return Row(work, ours, "bubblewrap running `true`", theirs, 3)


def redeploys(bench: Bench) -> Iterator[Row]:
    """Each side starts with nothing left to flush, and ends when the disk has all that it wrote."""
    for number in range(FILES):
        path = Path(f"large/folder{number % 50}/file{number}.js")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"export const value{number} = {number};\n" * 60)
    versions = itertools.count()

    def redeploy(words: Callable[[int], list[str]]) -> Job:
        def job() -> float:
            version = next(versions)
            Path("large/folder0/file0.js").write_text(f"export const version = {version};\n")
            os.sync()
            start = time.perf_counter()
            answer = bench.belljar("--json", *words(version))
            os.sync()
            elapsed = time.perf_counter() - start
            sent.append(json.loads(answer)["uploaded"]["files"])
            return elapsed

        return job

    sent: list[int] = []
    app = redeploy(lambda _: ["app", "deploy", "app", "large", "--", *SERVER])
    start = ["worker", "deploy", "jobs", "large", "--wait", "--id"]
    worker = redeploy(lambda version: [*start, f"w{version}", "--", "true"])
    app()
    worker()
    sent.clear()
    app_time, worker_time, tar = interleave([app, worker, pack_and_unpack], 20)

    changed = f"with one file of {FILES:,} changed"
    peer = "`tar c`, `tar x`, `sync`"
    yield Row(f"Files sent by a redeploy {changed}", max(sent), "changed", 1, 1, unit="")
    yield Row(f"`app deploy` {changed}", app_time, peer, tar, 1 / 3)
    yield Row(f"`worker deploy --wait` {changed}", worker_time, peer, tar, 1 / 3)


def pack_and_unpack() -> float:
    shutil.rmtree("unpacked", ignore_errors=True)
    Path("unpacked").mkdir()
    os.sync()
    pack = program("tar", "cf", "large.tar", "-C", "large", ".")
    elapsed = pack() + program("tar", "xf", "large.tar", "-C", "unpacked")()
    # The archive is only a means, and need not reach the disk.
    Path("large.tar").unlink()
    start = time.perf_counter()
    os.sync()
    return elapsed + time.perf_counter() - start
