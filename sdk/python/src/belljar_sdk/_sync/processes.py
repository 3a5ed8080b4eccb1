# Written by generate.py. Change what it reads, and run it again.
from base64 import b64decode
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._output import Chunk, Chunks
from .._route import Command
from .child import Child, begin
from .connection import Content
from .resource import Resource


class Process(Resource):
    """A background process, a release of an app, or a worker."""

    @property
    def id(self) -> str:
        return self._names["id"]

    def inspect(self) -> models.ProcessInfo:
        return self._call(routes.GET_PROCESS)

    def logs(self, **options: Unpack[params.GetLogsParams]) -> Generator[Chunk, None]:
        """Its output so far or, with `follow`, until it ends. Leaving the loop leaves it running."""
        chunks = Chunks()

        def chunk(it: models.LogEvent) -> Chunk | None:
            if it.type != "output":
                return None
            return chunks.of(it.stream, b64decode(it.data), it.dropped_bytes, it.next_offset)

        return self._lines(routes.GET_LOGS, {**options, "encoding": "base64"}, chunk)

    def wait(self, **options: Unpack[params.WaitForProcessParams]) -> models.Outcome:
        """Waits for its end, or `for_text` or `for_port`. Giving up leaves it running."""
        return self._call(routes.WAIT_FOR_PROCESS, options)

    def write(self, content: Content, *, close: bool = False) -> None:
        """Writes to its stdin and, with `close`, then closes that."""
        self._call(routes.WRITE_STDIN, {"close": close}, content)

    def kill(self) -> models.Outcome:
        """Ends its whole tree: SIGTERM, and SIGKILL after the grace period."""
        return self._call(routes.KILL_PROCESS)

    def signal(self, signal: str) -> None:
        """Sends a signal, such as `SIGINT`, to its whole tree."""
        self._call(routes.SIGNAL_PROCESS, {"signal": signal})

    def resize(self, rows: int, columns: int) -> None:
        self._call(routes.RESIZE_PROCESS, {"rows": rows, "columns": columns})


class Processes(Resource):
    """A sandbox's background processes. They run on whether or not a client is there."""

    def spawn(self, command: Command, **options: Unpack[params.SpawnProcessParams]) -> Process:
        """Its stdin is closed unless `stdin` is true."""
        process = self._call(routes.SPAWN_PROCESS, {**options, "command": command})
        return self.get(process.id)

    def attach(
        self, id: str | None = None, *, rows: int, columns: int
    ) -> AbstractContextManager[Child]:
        """Joins a process's terminal, by default the newest, and gives it this size.

        The first output draws its screen. Leaving the block leaves the process running.
        """
        return begin(self, "attach", {"id": id, "rows": rows, "columns": columns})

    def get(self, id: str) -> Process:
        return Process(self._place, id=id)

    def list(self) -> list[models.ProcessInfo]:
        """Those that run, and those that are remembered."""
        return self._call(routes.LIST_PROCESSES)
