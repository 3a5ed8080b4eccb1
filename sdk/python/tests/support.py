import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import httpx2
import pytest

from belljar_sdk import BelljarError

BINARY = os.environ["BELLJAR_BIN"]
KERNELS = Path(os.environ["BELLJAR_TEST_KERNELS"], "bin")
REPOSITORY = Path(__file__).resolve().parents[3]
TOKEN = "a-token-for-these-tests-alone"
WEB_SERVER = "echo hi >index.html; exec python3 -m http.server --bind 127.0.0.1 ${PORT:-8000}"

_sleeps = itertools.count()


class Server:
    """A shared server on loopback, with the default policy."""

    def __init__(self, *flags: str | Path) -> None:
        command = "serve --listen 127.0.0.1:0 --until-stdin-closes --log off".split()
        self.process = subprocess.Popen(
            [BINARY, *command, *flags],
            env=os.environ | {"BELLJAR_TOKEN": TOKEN},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.process.stdout
        self.url = self.process.stdout.readline().strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def visit(self, link: str) -> httpx2.Response:
        """Gets a preview's page from this server, whatever its name resolves to."""
        parts = urlsplit(link)
        return get(f"{self.url}{parts.path}?{parts.query}", Host=parts.netloc)


def get(url: str, **headers: str) -> httpx2.Response:
    return httpx2.get(url, headers=headers, trust_env=False, timeout=60)


def cli(*arguments: str | Path) -> str:
    return subprocess.check_output([BINARY, *arguments], text=True, stdin=subprocess.DEVNULL)


def listed() -> list[str]:
    return [sandbox["name"] for sandbox in json.loads(cli("ls", "--json"))]


@contextmanager
def refused(code: str, message: str = "") -> Iterator[None]:
    with pytest.raises(BelljarError, match=message or None) as caught:
        yield
    assert caught.value.code == code, caught.value


def eventually(holds: Callable[[], object]) -> None:
    """For what another process does in its own time, and does not announce."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def unique_sleep() -> str:
    return f"sleep 600.{os.getpid()}0{next(_sleeps)}1"


def processes_with(text: str | Path) -> list[int]:
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if os.fsencode(text) in file.read_bytes().replace(b"\0", b" "):
                found.append(int(file.parent.name))
    return found
