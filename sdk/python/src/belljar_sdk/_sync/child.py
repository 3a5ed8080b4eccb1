# Written by generate.py. Change what it reads, and run it again.
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from .. import _routes as routes
from .. import models
from .._error import error, ignoring, invalid, unavailable
from .._output import Chunk, Chunks, as_bytes
from .._route import Fields
from . import runtime
from .channel import Channel
from .resource import Resource

STDOUT = 1
MOST_UNREAD = 1 << 20


class Child:
    """A command that is running. Iterate it for the output: one that is not read is made to wait.

    Leaving the loop early does not end it, and another loop goes on from there.
    """

    def __init__(
        self,
        sandbox: Resource,
        channel: Channel[models.CommandEvent],
        id: str,
        stdin: bool,
    ) -> None:
        self.id = id
        """Its id among the sandbox's processes."""
        self._sandbox = sandbox
        self._channel = channel
        self._accepts_input = stdin
        self._reading = runtime.Lock()
        self._unread = deque[tuple[models.Stream, bytes]]()
        self._unread_bytes = 0
        self._dropped = Counter[str]()
        self._chunks = Chunks()
        self._outcome: models.Outcome | None = None

    def __iter__(self) -> Iterator[Chunk]:
        while True:
            with self._reading:
                while not self._unread and not self._outcome:
                    self._receive()
                if not self._unread:
                    return
                stream, data = self._take()
                chunk = self._chunks.of(stream, data, self._dropped.pop(stream, 0))
            yield chunk

    def wait(self) -> models.Outcome:
        """Waits for its end. Of the output that is not read meanwhile, the last 1 MiB is kept."""
        while not self._outcome:
            with self._reading:
                self._receive()
                while self._unread_bytes > MOST_UNREAD:
                    stream, data = self._take()
                    self._dropped[stream] += len(data)
        return self._outcome

    def write(self, data: str | bytes) -> None:
        """Writes to its stdin, and returns when there is room for more."""
        if not self._accepts_input:
            raise invalid(f"the stdin of {self.id} is closed")
        if self._outcome:
            raise error("CONFLICT", f"{self.id} has ended")
        self._channel.write(as_bytes(data))

    def close_stdin(self) -> None:
        self._accepts_input = False
        self._channel.say("close_stdin")

    def resize(self, rows: int, columns: int) -> None:
        self._channel.say("resize", {"rows": rows, "columns": columns})

    def signal(self, signal: str) -> None:
        """Sends a signal, such as `SIGINT`, to its whole tree, unless it has ended."""
        # Not over the channel, where it could wait behind input that the program does not read.
        with ignoring("NOT_FOUND", "CONFLICT"):
            self._sandbox._call(routes.SIGNAL_PROCESS, {"signal": signal}, id=self.id)

    def kill(self) -> models.Outcome:
        """Ends its whole tree: SIGTERM, and SIGKILL after the grace period."""
        # Its end comes behind its output.
        ending = runtime.Job(self.wait)
        with ignoring("NOT_FOUND", "CONFLICT"):
            self._sandbox._call(routes.KILL_PROCESS, id=self.id)
        return ending.result()

    def _receive(self) -> None:
        message = None if self._outcome else self._channel.receive()
        if isinstance(message, bytes):
            self._unread.append(("stdout" if message[0] == STDOUT else "stderr", message[1:]))
            self._unread_bytes += len(message) - 1
        elif isinstance(message, models.CommandEventEnded):
            self._outcome = models.Outcome(**message.model_dump(exclude={"type"}))

    def _take(self) -> tuple[models.Stream, bytes]:
        stream, data = self._unread.popleft()
        self._unread_bytes -= len(data)
        return stream, data


@contextmanager
def begin(sandbox: Resource, how: str, fields: Fields) -> Iterator[Child]:
    with sandbox._channel(routes.OPEN_EXEC_SOCKET) as channel:
        channel.say(how, fields)
        started = channel.receive()
        if not isinstance(started, models.CommandEventStarted):
            raise unavailable("the server did not say that the command has started")
        stdin = bool(how == "attach" or fields.get("stdin") or fields.get("terminal"))
        yield Child(sandbox, channel, started.id, stdin)
