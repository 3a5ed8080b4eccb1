"""Overlays, checkpoints and forks cost what changed, not what the tree holds."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from .harness import Bench, Job, Row, interleave, program

SMALL, LARGE = 1_000, 100_000
FILES_IN_A_FOLDER = 100
ROUNDS = 21
CHANGE_TEN = "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed >>d$n/f0; done"


def make_tree(top: Path, count: int) -> Path:
    for number in range(count):
        folder, name = divmod(number, FILES_IN_A_FOLDER)
        if name == 0:
            (top / f"d{folder}").mkdir(parents=True)
        (top / f"d{folder}" / f"f{name}").write_text(f"line {number}\n" * 20)
    return top


def then(job: Job, tidy: Callable[[], object]) -> Job:
    def both() -> float:
        elapsed = job()
        tidy()
        return elapsed

    return both


def jobs_for(bench: Bench, tree: Path) -> dict[str, Job]:
    """Leaves a sandbox with ten changed files, and two checkpoints of the tree."""
    held, private = f"held-{tree.name}", f"private-{tree.name}"
    bench.belljar("create", held, "--overlay", "--workspace", tree)
    bench.belljar("exec", held, "--", "sh", "-c", CHANGE_TEN)
    bench.belljar("checkpoint", "create", held, held)
    bench.belljar("create", private, "--no-workspace", "--read", f"{tree}:/tree")
    bench.belljar("exec", private, "--", "cp", "-r", "/tree/.", ".")
    bench.belljar("checkpoint", "create", private, private)
    bench.belljar("rm", private)

    def create(*options: str | Path) -> Job:
        job = bench.timed("create", "new", *options)
        return then(job, lambda: bench.belljar("rm", "--force", "new"))

    checkpoint = bench.timed("checkpoint", "create", held, "new")
    return {
        "`run --overlay -- true`": bench.timed("run", "--overlay", "--workspace", tree, "true"),
        "`create --overlay`": create("--overlay", "--workspace", tree),
        "`create --from` an overlay": create("--from", held),
        "`create --from` a private workspace": create("--from", private),
        "`diff` of ten files": bench.timed("diff", held),
        "`checkpoint create` of ten files": then(
            checkpoint, lambda: bench.belljar("checkpoint", "rm", "new")
        ),
    }


def measure(bench: Bench) -> Iterator[Row]:
    trees = [make_tree(bench.root / f"tree{count}", count) for count in (SMALL, LARGE)]
    small, large = (jobs_for(bench, tree) for tree in trees)
    for work in small:
        few, many = interleave([small[work], large[work]], ROUNDS)
        yield Row(f"{work}, {LARGE:,} files", many, f"{SMALL:,} files", few, 1.5)

    copy = bench.root / "copy"
    plain = then(program("cp", "-a", trees[1], copy), lambda: shutil.rmtree(copy))
    fork, copied = interleave([large["`create --from` a private workspace"], plain], 3)
    yield Row(f"Fork {LARGE:,} files", fork, "`cp -a`", copied, 1 / 50)
