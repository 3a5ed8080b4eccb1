# Written by generate.py. Change what it reads, and run it again.
import secrets
from base64 import b64decode
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Literal, Self, Unpack, overload

from .. import _routes as routes
from .. import models, params
from .._output import BinaryOutput, Chunk, Chunks, base64_input
from .._route import Command, Fields, with_options
from .._server import PrivateServer
from .changes import Changes
from .child import Child, begin
from .code import Code
from .connection import Connection
from .deploy import App, Workers
from .files import Files
from .folders import Folders
from .interpreter import Interpreter
from .network import Hosts, Ports
from .processes import Processes
from .resource import Place, Resource
from .session import Session
from .tenancy import Tenancy
from .tools import Tools

StreamEvent = models.CommandEventStarted | Chunk | models.CommandEventEnded


class Sandbox(Resource):
    """A sandbox. What does work starts it if it is stopped."""

    def __init__(
        self, name: str | None = None, **options: Unpack[params.CreateSandboxParams]
    ) -> None:
        """One on this machine, which is made when its block is entered or it is first used.

        Without a name it is temporary. With one it is found or made, and it lasts; a fork,
        which has `from_`, needs a new one.
        """
        connection = Connection(PrivateServer(None, None))
        self._settle(tenancy(connection, name, options), owns_connection=True)

    @classmethod
    def _at(cls, place: Place) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._settle(place, owns_connection=False)
        return sandbox

    def _settle(self, place: Place, *, owns_connection: bool) -> None:
        super().__init__(place)
        self._owns_connection = owns_connection
        self.name = place.names["name"]
        self.files = Files(place)
        self.folders = Folders(place)
        self.processes = Processes(place)
        self.ports = Ports(place)
        self.hosts = Hosts(place)
        self.changes = Changes(place)
        self.session = Session(place)
        self.app = App(place)
        self.workers = Workers(place)
        self.tools = Tools(place)
        self.interpreter = Interpreter(place)
        self.code = Code(place)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def __enter__(self) -> Self:
        try:
            self._place.reach()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes a temporary sandbox, unless it holds changes back. A named one stays."""
        try:
            self._place.close()
        finally:
            if self._owns_connection:
                self._place.connection.close()

    @overload
    def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        text: Literal[True] = True,
        **options: Unpack[params.ExecParams],
    ) -> models.Output: ...

    @overload
    def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        text: Literal[False],
        **options: Unpack[params.ExecParams],
    ) -> BinaryOutput: ...

    def run(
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
            result = self._call(routes.EXEC, fields | {"input": input})
            return result
        output = BinaryOutput.from_base64(self._call(routes.EXEC, fields | base64_input(input)))
        return output.as_text() if text else output

    def stream(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        **options: Unpack[params.StreamExecParams],
    ) -> Generator[StreamEvent, None]:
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
    ) -> AbstractContextManager[Child]:
        """Starts a command that is written to while it runs. Leaving the block ends it."""
        return begin(self, "start", {"stdin": True, **options, "command": command})

    def events(
        self, **options: Unpack[params.GetEventsParams]
    ) -> Generator[models.SandboxEvent, None]:
        """Its record or, with `follow`, also what comes. An event's `cursor` is an `after`."""
        return self._lines(routes.GET_EVENTS, options, event_in)

    def inspect(self) -> models.SandboxInfo:
        return self._call(routes.GET_SANDBOX)

    def update(self, **options: Unpack[params.UpdateSandboxParams]) -> models.SandboxInfo:
        """Hosts and secrets change at once, and the rest at the next start. Lists are added to."""
        fields = with_options(options, "secrets", "deny_host", "unmount")
        return self._call(routes.UPDATE_SANDBOX, fields)

    def start(self) -> models.SandboxInfo:
        return self._call(routes.START_SANDBOX)

    def stop(self) -> models.SandboxInfo:
        """Ends its processes. Files and logs stay."""
        return self._call(routes.STOP_SANDBOX)

    def pause(self) -> models.SandboxInfo:
        """Holds its processes still, in memory, until it is resumed or used."""
        return self._call(routes.PAUSE_SANDBOX)

    def resume(self) -> models.SandboxInfo:
        return self._call(routes.RESUME_SANDBOX)

    def extend(self, ttl: params.Time) -> models.SandboxInfo:
        """Has it stop `ttl` from now."""
        return self._call(routes.EXTEND_SANDBOX, {"ttl": ttl})

    def notices(self) -> list[str]:
        """What to tell the user about files that the host may run. Each is given once."""
        return (self._call(routes.TAKE_NOTICES)).notices

    def remove(self, *, force: bool = False) -> None:
        """It takes `force` where held changes or unpushed work would be lost."""
        self._call(routes.REMOVE_SANDBOX, {"force": force})

    def checkpoint(self, name: str, *, replace: bool = False) -> models.CheckpointInfo:
        """Saves a private or overlay workspace, and the home folder."""
        return self._call(routes.CREATE_CHECKPOINT, {"name": name, "replace": replace})

    def restore(self, checkpoint: str) -> models.Restored:
        """Ends its processes and puts its files back. The checkpoint `kept_as` has those it had."""
        return self._call(routes.RESTORE_CHECKPOINT, {"checkpoint": checkpoint})


def tenancy(connection: Connection, name: str | None, options: Fields) -> Tenancy:
    chosen = f"tmp-{secrets.token_hex(6)}" if name is None else name
    return Tenancy(connection, chosen, options, is_temporary=name is None)


def event_in(line: models.EventLine) -> models.SandboxEvent | None:
    return line.event if line.type == "event" else None
