"""What every handle is made of."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from .._error import unavailable
from .._route import NO_FIELDS, Fields, Route
from .channel import AsyncChannel
from .connection import AsyncConnection, Content

T = TypeVar("T")
U = TypeVar("U")


class AsyncPlace:
    """A server, or a sandbox on it."""

    def __init__(self, connection: AsyncConnection, **names: str) -> None:
        self.connection = connection
        self.names = names

    async def reach(self) -> AsyncConnection:
        return self.connection

    async def close(self) -> None:
        """Gives up what it holds on the server."""


class AsyncResource:
    """A handle. Making one asks the server nothing."""

    def __init__(self, place: AsyncPlace, **names: str) -> None:
        self._place = place
        self._names = place.names | names

    async def _call(
        self,
        route: Route[T],
        fields: Fields = NO_FIELDS,
        content: Content = b"",
        **names: object,
    ) -> T:
        connection = await self._place.reach()
        async with connection.open(route, self._names | names, fields, content) as reply:
            return route.parse(await reply.aread())

    async def _pieces(self, route: Route[bytes], fields: Fields) -> AsyncGenerator[bytes, None]:
        connection = await self._place.reach()
        async with connection.open(route, self._names, fields) as reply:
            async for piece in reply.aiter_bytes():
                yield piece

    async def _bytes(self, route: Route[bytes], fields: Fields = NO_FIELDS) -> bytes:
        return b"".join([piece async for piece in self._pieces(route, fields)])

    async def _lines(
        self, route: Route[T], fields: Fields, convert: Callable[[T], U | None]
    ) -> AsyncGenerator[U, None]:
        """What `convert` makes of each line, up to and including `ended`."""
        connection = await self._place.reach()
        last: Any = None
        async with connection.open(route, self._names, fields) as reply:
            async for line in reply.aiter_lines():
                if line and (event := route.parse_event(line)) is not None:
                    last = event
                    if (converted := convert(event)) is not None:
                        yield converted
        if last is None or last.type != "ended":
            raise unavailable("the server's answer was cut short")

    @asynccontextmanager
    async def _channel(self, route: Route[T]) -> AsyncIterator[AsyncChannel[T]]:
        channel = await (await self._place.reach()).channel(route, self._names)
        try:
            yield channel
        finally:
            channel.close()
