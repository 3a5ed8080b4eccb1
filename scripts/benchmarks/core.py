"""Starting sandboxes and commands from the command line, as root and as an ordinary user."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

from .harness import NOBODY, REPOSITORY, Bench, Row, interleave, program

ROUNDS = 300
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def measure(bench: Bench) -> Iterator[Row]:
    bench.root.chmod(0o755)
    binary, home = Path(shutil.copy(bench.binary, bench.root)), lived_in_home(bench)
    for user in dict.fromkeys([os.geteuid(), os.geteuid() or NOBODY]):
        yield from starts(bench, binary, user, home)


def starts(bench: Bench, binary: Path, user: int, home: Path | None) -> list[Row]:
    own, who = bench.root / str(user), "as an ordinary user" if user else "as root"
    empty, project, new_home = own / "empty", own / "project", own / "home"
    empty.mkdir(parents=True)
    new_home.mkdir()
    if home:
        subprocess.run(["git", "clone", "--quiet", "--no-local", REPOSITORY, project], check=True)
        shutil.copytree(home / "code/python/.venv", project / ".venv", symlinks=True)
    subprocess.run(["chown", "-hR", f"{user}:{user}", own], check=user != os.geteuid())
    state = {"BELLJAR_HOME": str(own / "state"), "BELLJAR_BIN": str(binary)}
    usual = os.environ if user == os.geteuid() else {"HOME": str(new_home), "PATH": SYSTEM_PATH}

    with becoming(user), chdir(empty), environment({**usual, **state}):
        program(binary, "create", "live")()
        try:
            jobs = [program(binary, "run", "true"), program(binary, "exec", "live", "true")]
            run, execute, reference = interleave([*jobs, bench.bubblewrap()], ROUNDS)
        finally:
            program(binary, "rm", "live")()
    rows = [
        Row(f"`run -- true`, {who}", run, "bubblewrap", reference, 1),
        Row(f"`exec -- true`, {who}", execute, "bubblewrap", reference, 0.35),
    ]
    if home:
        variables = after_login(home)
        with becoming(user), chdir(project), environment({**variables, **state}):
            run, reference = interleave(
                [program(binary, "run", "true"), bench.bubblewrap()], ROUNDS
            )
        rows.insert(
            1, Row(f"`run -- true` in a project, {who}", run, "bubblewrap", reference, 1.15)
        )
    return rows


def lived_in_home(bench: Bench) -> Path | None:
    if made := os.environ.get("BELLJAR_TEST_HOME"):
        return Path(made)
    if missing := [it for it in ("micromamba", "rustup", "jlink") if not shutil.which(it)]:
        print(f"core: no project's rows: install {' and '.join(missing)}", file=sys.stderr)
        return None
    home = bench.root / "lived-in"
    home.mkdir()
    subprocess.run([REPOSITORY / "scripts/lived-in-home", home], check=True, stdout=sys.stderr)
    return home


def after_login(home: Path) -> dict[str, str]:
    """The variables of its owner's shell."""
    with becoming(home.stat().st_uid), chdir(home):
        words = ["bash", "-c", ". ./.profile && env -0"]
        bare = {"HOME": str(home), "PATH": SYSTEM_PATH}
        said = subprocess.check_output(words, env=bare, text=True)
    pairs = (line.partition("=") for line in said.split("\0") if line)
    return {name: value for name, _, value in pairs if name != "PWD"}


@contextmanager
def becoming(user: int) -> Iterator[None]:
    """For root. A program that it starts meanwhile has no way back."""
    if user == os.geteuid():
        yield
        return
    groups = os.getgroups()
    os.setgroups([])
    os.setresgid(user, user, 0)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
