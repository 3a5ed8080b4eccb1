import secrets
from base64 import b64decode
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from typing import Literal, Self, Unpack, overload

from .. import _routes as routes
from .. import models, params
from .._output import BinaryOutput, Chunk, Chunks, base64_input
from .._route import Command, Fields, with_options
from .._server import PrivateServer
from .changes import AsyncChanges
from .child import AsyncChild, begin
from .code import AsyncCode
from .connection import AsyncConnection
from .deploy import AsyncApp, AsyncWorkers
from .files import AsyncFiles
from .folders import AsyncFolders
from .interpreter import AsyncInterpreter
from .network import AsyncHosts, AsyncPorts
from .processes import AsyncProcesses
from .resource import AsyncPlace, AsyncResource
from .session import AsyncSession
from .tenancy import AsyncTenancy
from .tools import AsyncTools

StreamEvent = models.CommandEventStarted | Chunk | models.CommandEventEnded


class AsyncSandbox(AsyncResource):
    """A sandbox. What does work starts it if it is stopped."""

    def __init__(
        self, name: str | None = None, **options: Unpack[params.CreateSandboxParams]
    ) -> None:
        """One on this machine, which is made when its block is entered or it is first used.

        Without a name it is temporary. With one it is found or made, and it lasts; a fork,
        which has `from_`, needs a new one.
        """
        connection = AsyncConnection(PrivateServer(None, None))
        self._settle(tenancy(connection, name, options), owns_connection=True)

    @classmethod
    def _at(cls, place: AsyncPlace) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._settle(place, owns_connection=False)
        return sandbox

    def _settle(self, place: AsyncPlace, *, owns_connection: bool) -> None:
        super().__init__(place)
        self._owns_connection = owns_connection
        self.name = place.names["name"]
        self.files = AsyncFiles(place)
        self.folders = AsyncFolders(place)
        self.processes = AsyncProcesses(place)
        self.ports = AsyncPorts(place)
        self.hosts = AsyncHosts(place)
        self.changes = AsyncChanges(place)
        self.session = AsyncSession(place)
        self.app = AsyncApp(place)
        self.workers = AsyncWorkers(place)
        self.tools = AsyncTools(place)
        self.interpreter = AsyncInterpreter(place)
        self.code = AsyncCode(place)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    async def __aenter__(self) -> Self:
        try:
            await self._place.reach()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Removes a temporary sandbox, unless it holds changes back. A named one stays."""
        try:
            await self._place.close()
        finally:
            if self._owns_connection:
                await self._place.connection.close()

    @overload
    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        text: Literal[True] = True,
        **options: Unpack[params.ExecParams],
    ) -> models.Output: ...

    @overload
    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        text: Literal[False],
        **options: Unpack[params.ExecParams],
    ) -> BinaryOutput: ...

    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        text: bool = True,
        **options: Unpack[params.ExecParams],
    ) -> models.Output | BinaryOutput:
        """Runs shell text, or a program and its arguments. A failure is a result, not an error."""
        fields = {**options, "command": command}
        if text and isinstance(input, str | None):
            result = await self._call(routes.EXEC, fields | {"input": input})
            return result
        output = BinaryOutput.from_base64(
            await self._call(routes.EXEC, fields | base64_input(input))
        )
        return output.as_text() if text else output

    def stream(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        **options: Unpack[params.StreamExecParams],
    ) -> AsyncGenerator[StreamEvent, None]:
        """Runs a command and yields every byte as it comes. Closing the generator ends it."""
        chunks = Chunks()

        def event(it: models.CommandEvent) -> StreamEvent | None:
            if it.type == "output":
                return chunks.of(it.stream, b64decode(it.data))
            return None if it.type == "error" else it

        fields = {**options, "command": command, **base64_input(input)}
        return self._lines(routes.STREAM_EXEC, fields, event)

    def interact(
        self, command: Command, **options: Unpack[params.OpenExecSocketParams]
    ) -> AbstractAsyncContextManager[AsyncChild]:
        """Starts a command that is written to while it runs. Leaving the block ends it."""
        return begin(self, "start", {"stdin": True, **options, "command": command})

    def events(
        self, **options: Unpack[params.GetEventsParams]
    ) -> AsyncGenerator[models.SandboxEvent, None]:
        """Its record or, with `follow`, also what comes. An event's `cursor` is an `after`."""
        return self._lines(routes.GET_EVENTS, options, event_in)

    async def inspect(self) -> models.SandboxInfo:
        return await self._call(routes.GET_SANDBOX)

    async def update(self, **options: Unpack[params.UpdateSandboxParams]) -> models.SandboxInfo:
        """Hosts and secrets change at once, and the rest at the next start. Lists are added to."""
        fields = with_options(options, "secrets", "deny_host", "unmount")
        return await self._call(routes.UPDATE_SANDBOX, fields)

    async def start(self) -> models.SandboxInfo:
        return await self._call(routes.START_SANDBOX)

    async def stop(self) -> models.SandboxInfo:
        """Ends its processes. Files and logs stay."""
        return await self._call(routes.STOP_SANDBOX)

    async def pause(self) -> models.SandboxInfo:
        """Holds its processes still, in memory, until it is resumed or used."""
        return await self._call(routes.PAUSE_SANDBOX)

    async def resume(self) -> models.SandboxInfo:
        return await self._call(routes.RESUME_SANDBOX)

    async def extend(self, ttl: params.Time) -> models.SandboxInfo:
        """Has it stop `ttl` from now."""
        return await self._call(routes.EXTEND_SANDBOX, {"ttl": ttl})

    async def notices(self) -> list[str]:
        """What to tell the user about files that the host may run. Each is given once."""
        return (await self._call(routes.TAKE_NOTICES)).notices

    async def remove(self, *, force: bool = False) -> None:
        """It takes `force` where held changes or unpushed work would be lost."""
        await self._call(routes.REMOVE_SANDBOX, {"force": force})

    async def checkpoint(self, name: str, *, replace: bool = False) -> models.CheckpointInfo:
        """Saves a private or overlay workspace, and the home folder."""
        return await self._call(routes.CREATE_CHECKPOINT, {"name": name, "replace": replace})

    async def restore(self, checkpoint: str) -> models.Restored:
        """Ends its processes and puts its files back. The checkpoint `kept_as` has those it had."""
        return await self._call(routes.RESTORE_CHECKPOINT, {"checkpoint": checkpoint})


def tenancy(connection: AsyncConnection, name: str | None, options: Fields) -> AsyncTenancy:
    chosen = f"tmp-{secrets.token_hex(6)}" if name is None else name
    return AsyncTenancy(connection, chosen, options, is_temporary=name is None)


def event_in(line: models.EventLine) -> models.SandboxEvent | None:
    return line.event if line.type == "event" else None
