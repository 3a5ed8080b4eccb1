# Written by generate.py. Change what it reads, and run it again.
"""What every handle is made of."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .._error import unavailable
from .._route import NO_FIELDS, Fields, Route
from .channel import Channel
from .connection import Connection, Content

T = TypeVar("T")
U = TypeVar("U")


class Place:
    """A server, or a sandbox on it."""

    def __init__(self, connection: Connection, **names: str) -> None:
        self.connection = connection
        self.names = names

    def reach(self) -> Connection:
        return self.connection

    def close(self) -> None:
        """Gives up what it holds on the server."""


class Resource:
    """A handle. Making one asks the server nothing."""

    def __init__(self, place: Place, **names: str) -> None:
        self._place = place
        self._names = place.names | names

    def _call(
        self,
        route: Route[T],
        fields: Fields = NO_FIELDS,
        content: Content = b"",
        **names: object,
    ) -> T:
        connection = self._place.reach()
        with connection.open(route, self._names | names, fields, content) as reply:
            return route.parse(reply.read())

    def _pieces(self, route: Route[bytes], fields: Fields) -> Generator[bytes, None]:
        connection = self._place.reach()
        with connection.open(route, self._names, fields) as reply:
            yield from reply.iter_bytes()

    def _bytes(self, route: Route[bytes], fields: Fields = NO_FIELDS) -> bytes:
        return b"".join([piece for piece in self._pieces(route, fields)])

    def _lines(
        self, route: Route[T], fields: Fields, convert: Callable[[T], U | None]
    ) -> Generator[U, None]:
        """What `convert` makes of each line, up to and including `ended`."""
        connection = self._place.reach()
        last: Any = None
        with connection.open(route, self._names, fields) as reply:
            for line in reply.iter_lines():
                if line and (event := route.parse_event(line)) is not None:
                    last = event
                    if (converted := convert(event)) is not None:
                        yield converted
        if last is None or last.type != "ended":
            raise unavailable("the server's answer was cut short")

    @contextmanager
    def _channel(self, route: Route[T]) -> Iterator[Channel[T]]:
        channel = (self._place.reach()).channel(route, self._names)
        try:
            yield channel
        finally:
            channel.close()
