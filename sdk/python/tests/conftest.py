import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import Server, cli, listed

from belljar_sdk import Belljar, Sandbox


@pytest.fixture(scope="session", autouse=True)
def state() -> Iterator[Path]:
    """The tests' own state folder."""
    with tempfile.TemporaryDirectory(prefix="py-") as root:
        os.environ["BELLJAR_HOME"] = f"{root}/state"
        os.environ.pop("BELLJAR_TOKEN", None)
        yield Path(root, "state")
        for name in listed():
            cli("rm", "--force", name)


@pytest.fixture(scope="session")
def belljar() -> Iterator[Belljar]:
    with Belljar() as client:
        yield client


@pytest.fixture
def sandbox(belljar: Belljar) -> Iterator[Sandbox]:
    with belljar.temporary() as made:
        yield made


@pytest.fixture
def server() -> Iterator[Server]:
    with Server() as started:
        yield started


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    script = """git init -qb main; echo first >notes.txt; git add .
        git -c user.name=t -c user.email=t@example.com commit -qm first"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    return tmp_path
