# Written by generate.py. Change what it reads, and run it again.
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from websockets import ConnectionClosed

from .._error import unavailable
from .._route import NO_FIELDS, Fields, Route, given, to_json
from . import runtime

T = TypeVar("T")
# Small enough to fit in a socket that has room.
LARGEST_FRAME = 16 << 10


class Channel(Generic[T]):
    """A WebSocket whose text messages are of its route's type."""

    def __init__(
        self, route: Route[T], socket: runtime.WebSocket, on_close: Callable[[Any], None]
    ) -> None:
        self._route = route
        self._socket = socket
        self._on_close = on_close
        self._writing = runtime.Lock()

    def say(self, type: str, fields: Fields = NO_FIELDS) -> None:
        message = to_json({"type": type} | given(fields))
        with _reporting_loss():
            runtime.send(self._socket, message, text=True)

    def write(self, data: bytes) -> None:
        with self._writing:
            for start in range(0, len(data), LARGEST_FRAME):
                with _reporting_loss():
                    runtime.send(self._socket, data[start : start + LARGEST_FRAME], text=False)

    def receive(self) -> T | bytes:
        while True:
            with _reporting_loss():
                message = self._socket.recv()
            if isinstance(message, bytes):
                return message
            if (event := self._route.parse_event(message)) is not None:
                return event

    def close(self) -> None:
        """Hangs up, which ends the server's job."""
        self._on_close(self)
        runtime.hang_up(self._socket)


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except ConnectionClosed as cause:
        raise unavailable("the connection to the server has been closed") from cause
