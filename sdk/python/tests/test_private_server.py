import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import BINARY, eventually, processes_with, refused, unique_sleep

from belljar_sdk import Belljar, Sandbox

CALLER = """
import os
from belljar_sdk import Sandbox
sandbox = Sandbox()
sandbox.files.write("file", "text")
sandbox.processes.spawn(os.environ["SLEEP"])
print("ready", flush=True)
"""


@pytest.fixture
def root(monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Holds all that a client could leave behind, and is named by all that it starts."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setenv("BELLJAR_HOME", f"{folder}/state")
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def leftovers(root: Path, sleep: str) -> list[object]:
    stored = [*root.glob("belljar-*"), *root.glob("state/sandboxes/*")]
    return [*stored, *processes_with(root), *processes_with(sleep)]


def test_nothing_is_left_when_the_block_ends(root: Path) -> None:
    sleep = unique_sleep()
    with Sandbox() as sandbox:
        sandbox.processes.spawn(sleep)
        assert len(leftovers(root, sleep)) > 3
    eventually(lambda: not processes_with(root))
    assert leftovers(root, sleep) == []
    with refused("NOT_FOUND", "has been closed"):
        sandbox.run("true")


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "1 / 0",
        "os.kill(os.getpid(), 9)",
        "os.killpg(0, 9)",
        # The fork lives until the test is over.
        "os.kill(os.getpid(), 9) if os.fork() else (os.close(1), os.read(0, 1), os._exit(0))",
    ],
)
def test_nothing_is_left_however_the_caller_ends(root: Path, ending: str) -> None:
    sleep = unique_sleep()
    with subprocess.Popen(
        [sys.executable, "-c", CALLER + ending],
        env=os.environ | {"SLEEP": sleep},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as caller:
        assert caller.stdout and caller.stdout.readline() == b"ready\n"
        caller.wait()
        eventually(lambda: not leftovers(root, sleep))


def test_a_refused_sandbox_leaves_no_server(root: Path) -> None:
    sandbox = Sandbox(memory="plenty")
    with refused("INVALID_ARGUMENT", "memory"), sandbox:
        pass
    assert leftovers(root, unique_sleep()) == []


def test_a_named_sandbox_lasts_and_a_dead_server_is_replaced(root: Path) -> None:
    with Sandbox("kept") as first:
        first.files.write("a", "text")
    with Sandbox("kept") as second:
        (server,) = processes_with(f"serve --socket {root}")
        os.kill(server, signal.SIGKILL)
        os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)
        assert second.files.read("a") == b"text"
        second.remove()


def test_a_binary_in_the_workspace_is_sealed_and_its_link_is_not_followed_again(root: Path) -> None:
    (project := root / "project").mkdir()
    shutil.copy(BINARY, project / "belljar")
    (project / "link").symlink_to("belljar")
    with Belljar(binary=project / "link") as belljar:
        with belljar.temporary(workspace=project) as sandbox:
            assert "busy" in sandbox.run("rm belljar").stderr
            assert sandbox.run("ln -sf /bin/false link").exit_code == 0
        assert belljar.temporary().run("echo well").stdout == "well\n"


def test_a_binary_that_does_not_serve_is_explained(root: Path) -> None:
    with refused("PROVIDER_UNAVAILABLE", "No such file"):
        Belljar(binary=root / "absent").list()
    with refused("PROVIDER_UNAVAILABLE", "ended before it served: exit code 1"):
        Belljar(binary="/bin/false").list()
    assert os.listdir(root) == []
