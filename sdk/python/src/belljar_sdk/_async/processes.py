from base64 import b64decode
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._output import Chunk, Chunks
from .._route import Command
from .child import AsyncChild, begin
from .connection import Content
from .resource import AsyncResource


class AsyncProcess(AsyncResource):
    """A background process, a release of an app, or a worker."""

    @property
    def id(self) -> str:
        return self._names["id"]

    async def inspect(self) -> models.ProcessInfo:
        return await self._call(routes.GET_PROCESS)

    def logs(self, **options: Unpack[params.GetLogsParams]) -> AsyncGenerator[Chunk, None]:
        """Its output so far or, with `follow`, until it ends. Leaving the loop leaves it running."""
        chunks = Chunks()

        def chunk(it: models.LogEvent) -> Chunk | None:
            if it.type != "output":
                return None
            return chunks.of(it.stream, b64decode(it.data), it.dropped_bytes, it.next_offset)

        return self._lines(routes.GET_LOGS, {**options, "encoding": "base64"}, chunk)

    async def wait(self, **options: Unpack[params.WaitForProcessParams]) -> models.Outcome:
        """Waits for its end, or `for_text` or `for_port`. Giving up leaves it running."""
        return await self._call(routes.WAIT_FOR_PROCESS, options)

    async def write(self, content: Content, *, close: bool = False) -> None:
        """Writes to its stdin and, with `close`, then closes that."""
        await self._call(routes.WRITE_STDIN, {"close": close}, content)

    async def kill(self) -> models.Outcome:
        """Ends its whole tree: SIGTERM, and SIGKILL after the grace period."""
        return await self._call(routes.KILL_PROCESS)

    async def signal(self, signal: str) -> None:
        """Sends a signal, such as `SIGINT`, to its whole tree."""
        await self._call(routes.SIGNAL_PROCESS, {"signal": signal})

    async def resize(self, rows: int, columns: int) -> None:
        await self._call(routes.RESIZE_PROCESS, {"rows": rows, "columns": columns})


class AsyncProcesses(AsyncResource):
    """A sandbox's background processes. They run on whether or not a client is there."""

    async def spawn(
        self, command: Command, **options: Unpack[params.SpawnProcessParams]
    ) -> AsyncProcess:
        """Its stdin is closed unless `stdin` is true."""
        process = await self._call(routes.SPAWN_PROCESS, {**options, "command": command})
        return self.get(process.id)

    def attach(
        self, id: str | None = None, *, rows: int, columns: int
    ) -> AbstractAsyncContextManager[AsyncChild]:
        """Joins a process's terminal, by default the newest, and gives it this size.

        The first output draws its screen. Leaving the block leaves the process running.
        """
        return begin(self, "attach", {"id": id, "rows": rows, "columns": columns})

    def get(self, id: str) -> AsyncProcess:
        return AsyncProcess(self._place, id=id)

    async def list(self) -> list[models.ProcessInfo]:
        """Those that run, and those that are remembered."""
        return await self._call(routes.LIST_PROCESSES)
