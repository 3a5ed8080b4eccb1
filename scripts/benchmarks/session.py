"""A session's start, against a local clone and its set-up."""

import itertools
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Job, Row, interleave, program

TRACKED = 5_000
WRITTEN = 20_000
FILES_A_FOLDER = 100
ROUNDS = 7
# About the least that a package manager could do: no download, no archive and no scripts.
INSTALL = f"""
import os
for number in range({WRITTEN}):
    folder = f"modules/{{number // {FILES_A_FOLDER}}}"
    if number % {FILES_A_FOLDER} == 0:
        os.makedirs(folder)
    with open(f"{{folder}}/{{number}}.js", "w") as file:
        file.write(f"// {{number}}\\n" * 100)
"""
SETUP = "python3 install.py"


def git(folder: Path, *words: str | Path) -> None:
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, stdout=subprocess.DEVNULL)


def commit_files(source: Path, count: int, text: str) -> None:
    for number in range(count):
        path = source / f"src/{number // FILES_A_FOLDER}/{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"// {text} {number}\n" * 100)
    git(source, "add", "--all")
    git(source, "commit", "--message", text)


def make_repository(bench: Bench) -> Path:
    source, remote = bench.root / "source", bench.root / "remote.git"
    git(bench.root, "init", "--initial-branch=main", source)
    (source / ".gitignore").write_text("modules\n")
    (source / "install.py").write_text(INSTALL)
    commit_files(source, TRACKED, "first")
    git(source, "switch", "--quiet", "--create", "work")
    commit_files(source, 10, "second")
    git(source, "switch", "--quiet", "main")
    git(bench.root, "clone", "--quiet", "--bare", "--no-local", source, remote)
    return remote


def measure(bench: Bench) -> Iterator[Row]:
    remote = make_repository(bench)
    names = (f"session-{number}" for number in itertools.count())

    def start(*options: str) -> Job:
        def job() -> float:
            name = next(names)
            words = ["session", "start", name, "--repo", str(remote), "--setup", SETUP, *options]
            elapsed = bench.timed(*words)()
            bench.belljar("exec", name, "--", "test", "-e", f"modules/0/{FILES_A_FOLDER - 1}.js")
            bench.belljar("rm", "--force", name)
            return elapsed

        return job

    def clone_and_set_up() -> float:
        script = f'git clone --quiet "$0" clone && cd clone && {SETUP}'
        elapsed = program("sh", "-c", script, remote)()
        shutil.rmtree("clone")
        return elapsed

    # The first round is not counted, and builds the base.
    jobs = [clone_and_set_up, start(), start("--branch", "work")]
    plain, at_base, moved = interleave(jobs, ROUNDS)
    peer = "`git clone` and set-up"
    yield Row("Warm `session start`, 5,000 + 20,000 files", at_base, peer, plain, 0.1)
    yield Row("The same, on a branch that changes 10 files", moved, peer, plain, 0.1)
