"""Where a client's server is: one that it was given, or one that it starts."""

import os
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
import weakref
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from ._error import invalid, refusal, unavailable
from ._route import StrPath

# A socket's whole path must fit in 108 bytes.
LONGEST_FOLDER = 80
MOST_COMPLAINT = 1000


@dataclass(frozen=True)
class Endpoint:
    url: str
    socket: str | None
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(
        cls, url: str | None, socket: StrPath | None, token: str | None, tenant: str | None = None
    ) -> "Endpoint":
        url = "http://localhost" if url is None else url.strip()
        if not re.fullmatch(r"https?://([^/?#@:\[\s]+|\[[\w:.]+\])(:\d+)?(/[^?#\s]*)?", url):
            raise invalid("the url must look like http://127.0.0.1:2355 or https://example.com/api")
        if socket == "":
            raise invalid("the socket's path is empty")
        # As read from a file, it ends with a line break.
        token = (os.environ.get("BELLJAR_TOKEN", "") if token is None else token).strip()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {} if tenant is None else {"Belljar-Tenant": tenant}
        if not all(text.isascii() and text.isprintable() for text in headers.values()):
            raise invalid("the token and the tenant must each be one line of ASCII")
        path = None if socket is None else os.path.abspath(socket)
        return cls(url.rstrip("/"), path, headers)


class PrivateServer:
    """A `belljar serve` that ends, and clears up, when this process does in any way."""

    def __init__(self, binary: StrPath | None, home: StrPath | None) -> None:
        # Found once, and without links: a sandbox can change any way to it, but not the file.
        self._binary = os.path.realpath(binary or os.environ.get("BELLJAR_BIN") or find_binary())
        self._variables = {} if home is None else {"BELLJAR_HOME": os.path.abspath(home)}
        parent = tempfile.gettempdir()
        self._parent = parent if len(os.fsencode(parent)) <= LONGEST_FOLDER else "/tmp"
        self._lock = threading.Lock()
        self._running: _Running | None = None
        self._is_closed = False

    def endpoint(self) -> Endpoint | None:
        """Where it listens, if it is running."""
        running = self._running
        return running.endpoint if running and running.is_alive() else None

    def start(self) -> Endpoint:
        with self._lock:
            if self._is_closed:
                raise unavailable("the client has been closed")
            if endpoint := self.endpoint():
                return endpoint
            self._running = _Running(self._binary, self._parent, self._variables)
            return self._running.endpoint

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._running:
                self._running.end()


class _Running:
    def __init__(self, binary: str, parent: str, variables: dict[str, str]) -> None:
        folder = tempfile.mkdtemp(prefix="belljar-", dir=parent)
        # The token is for a sandbox that is given the temporary folder, and so sees the socket.
        socket, token = f"{folder}/socket", secrets.token_hex(32)
        self.endpoint = Endpoint.of(None, socket, token)
        flags = "--unrestricted --until-stdin-closes --json --log off".split()
        with tempfile.TemporaryFile() as complaints:
            try:
                self._process = subprocess.Popen(
                    [binary, "serve", "--socket", socket, *flags],
                    env=os.environ | variables | {"BELLJAR_TOKEN": token, "BELLJAR_BIN": binary},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    bufsize=0,
                    # It has to outlive a signal to this process's group, to clear up.
                    start_new_session=True,
                )
            except OSError as cause:
                os.rmdir(folder)
                raise unavailable(f"cannot run {binary}: {cause.strerror}") from cause
            self.end = weakref.finalize(self, _end, self._process, folder)
            self._is_inherited = False
            _all_running.add(self)
            assert self._process.stdout
            line = self._process.stdout.readline()
            if not line.startswith(b'{"url"'):
                self.end()
                complaints.seek(0)
                said = complaints.readline(MOST_COMPLAINT).decode(errors="replace").strip()
                said = said or f"exit code {self._process.returncode}"
                raise refusal(line, f"{binary} ended before it served: {said}")

    def is_alive(self) -> bool:
        return self._is_inherited or self._process.poll() is None

    def leave_to_parent(self) -> None:
        """In a fork, whose copy of the pipe would keep the server from ending."""
        self._is_inherited = True
        self.end.detach()
        assert self._process.stdin
        self._process.stdin.close()


def _end(process: subprocess.Popen[bytes], folder: str) -> None:
    # Leaving this closes its stdin, and waits for it.
    with process:
        pass
    shutil.rmtree(folder, ignore_errors=True)


def _after_fork() -> None:
    for running in _all_running:
        running.leave_to_parent()


_all_running = weakref.WeakSet[_Running]()
os.register_at_fork(after_in_child=_after_fork)


@cache
def find_binary() -> str:
    """The wheel's own, else the one on `PATH`. It is asked once, before a sandbox has a say."""
    installed = (
        it for found in metadata.distributions(name="belljar-sdk") for it in found.files or []
    )
    places = [str(file.locate()) for file in installed if file.name == "belljar"]
    # Where `pip install --target` puts it.
    places.append(str(Path(__file__).parent.with_name("bin") / "belljar"))
    places += [f"{folder}/belljar" for folder in os.get_exec_path() if os.path.isabs(folder)]
    for place in filter(shutil.which, places):
        return os.path.realpath(place)
    hint = "put it on PATH, name it in BELLJAR_BIN, or give the url of a server"
    raise unavailable("cannot find the belljar binary", hint)
