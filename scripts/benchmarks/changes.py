"""A snapshot costs a look at each file. Checkpoints and forks cost only what changed."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from .harness import Bench, Job, Row, interleave, program

SMALL, LARGE = 1_000, 100_000
REPOSITORY_FILES = 20_000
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
        "`create --from` an overlay": create("--from", held),
        "`create --from` a private workspace": create("--from", private),
        "`diff` of ten files": bench.timed("diff", held),
        "`checkpoint create` of ten files": then(
            checkpoint, lambda: bench.belljar("checkpoint", "rm", "new")
        ),
    }


def snapshots(bench: Bench) -> Iterator[Row]:
    """A snapshot's cost is what it adds to a run. Git's objects are loose, which is the worst case."""
    tree = make_tree(bench.root / "repository", REPOSITORY_FILES)
    git = ["git", "-C", str(tree), "-c", "user.name=B", "-c", "user.email=b@example.com"]
    for words in (["init", "-q"], ["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "First"]):
        subprocess.run([*git, *words], check=True)

    def run(*options: str) -> Job:
        return bench.timed("run", "--workspace", tree, *options, "true")

    first = run("--undo")()
    jobs = [run(), run("--undo"), run("--overlay"), program(*git, "status")]
    plain, undo, overlay, status = interleave(jobs, ROUNDS)
    files, copy = f"{REPOSITORY_FILES:,} files", bench.root / "first"
    yield Row(
        f"First snapshot of {files}",
        first - plain,
        "`cp -a`",
        program("cp", "-a", tree, copy)(),
        None,
    )
    yield Row(f"Another snapshot of {files}", undo - plain, "`git status`", status, 3)
    yield Row(f"`run --overlay -- true`, {files}", overlay, "`git status`", status, None)


def measure(bench: Bench) -> Iterator[Row]:
    yield from snapshots(bench)
    trees = [make_tree(bench.root / f"tree{count}", count) for count in (SMALL, LARGE)]
    small, large = (jobs_for(bench, tree) for tree in trees)
    for work in small:
        few, many = interleave([small[work], large[work]], ROUNDS)
        yield Row(f"{work}, {LARGE:,} files", many, f"{SMALL:,} files", few, 1.5)

    copy = bench.root / "copy"
    plain = then(program("cp", "-a", trees[1], copy), lambda: shutil.rmtree(copy))
    fork, copied = interleave([large["`create --from` a private workspace"], plain], 3)
    yield Row(f"Fork {LARGE:,} files", fork, "`cp -a`", copied, 1 / 50)
