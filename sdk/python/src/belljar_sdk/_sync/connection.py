# Written by generate.py. Change what it reads, and run it again.
"""Everything that is open to one server."""

import ssl
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeAlias, TypeVar, cast

import httpx2
from websockets import InvalidStatus, WebSocketException

from .._error import BelljarError, invalid, refusal, unavailable
from .._output import as_bytes
from .._route import Fields, Route, to_json
from .._server import Endpoint, PrivateServer
from . import runtime
from .channel import Channel

T = TypeVar("T")
Content: TypeAlias = str | bytes | IO[bytes] | Iterable[bytes]

PIECE = 256 << 10
# The server has timeouts of its own for the work that it is given.
TIMEOUT = httpx2.Timeout(None, connect=30)
# MCP's route requires both, and the others ignore them.
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class Connection:
    def __init__(self, server: Endpoint | PrivateServer) -> None:
        self.is_private = isinstance(server, PrivateServer)
        self.is_closed = False
        self._server = server
        self._pools: dict[str | None, httpx2.Client] = {}
        self._channels = set[Channel[Any]]()
        is_secure = isinstance(server, Endpoint) and server.url.startswith("https:")
        self._tls = ssl.create_default_context() if is_secure else None

    @contextmanager
    def open(
        self, route: Route[Any], names: Fields, fields: Fields, content: Content = b""
    ) -> Iterator[httpx2.Response]:
        """Leaving it hangs up, unless the answer has been read to its end."""
        target, body = route.request(names, fields)
        if body and (content != b"" or route.method in ("GET", "DELETE")):
            raise invalid(f"there is no option named {', '.join(body)}")
        payload = to_json(body) if body else _payload(content)
        endpoint = self._endpoint()
        try:
            with self._pool(endpoint).stream(
                route.method, endpoint.url + target, content=payload, headers=HEADERS
            ) as reply:
                if not reply.is_success:
                    raise _refused(reply.status_code, reply.read())
                yield reply
        except httpx2.InvalidURL as cause:
            raise invalid(str(cause)) from cause
        except httpx2.RequestError as cause:
            raise _unreachable(endpoint, cause) from cause

    def channel(self, route: Route[T], names: Fields) -> Channel[T]:
        target, _ = route.request(names, {})
        endpoint = self._endpoint()
        try:
            socket = runtime.dial(
                "ws" + endpoint.url.removeprefix("http") + target,
                endpoint.socket,
                additional_headers=endpoint.headers,
                ssl=self._tls,
                proxy=None,
                compression=None,
                open_timeout=None,
                close_timeout=0,
                # The server sends pings, and its limits decide how large a value can be.
                ping_interval=None,
                max_size=None,
            )
        except InvalidStatus as cause:
            raise _refused(cause.response.status_code, bytes(cause.response.body)) from None
        except (OSError, WebSocketException) as cause:
            raise _unreachable(endpoint, cause) from cause
        channel = Channel(route, socket, self._channels.discard)
        self._channels.add(channel)
        if self.is_closed:
            channel.close()
        return channel

    def close(self) -> None:
        self.is_closed = True
        for channel in list(self._channels):
            channel.close()
        try:
            for pool in list(self._pools.values()):
                pool.close()
        finally:
            if isinstance(self._server, PrivateServer):
                runtime.blocking(self._server.close)

    def _endpoint(self) -> Endpoint:
        if self.is_closed:
            raise unavailable("the client has been closed")
        if isinstance(self._server, Endpoint):
            return self._server
        if running := self._server.endpoint():
            return running
        return runtime.blocking(self._server.start)

    def _pool(self, endpoint: Endpoint) -> httpx2.Client:
        """A private server that is started again has another socket."""
        if pool := self._pools.get(endpoint.socket):
            return pool
        transport = httpx2.HTTPTransport(
            uds=endpoint.socket,
            verify=self._tls or True,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        )
        pool = httpx2.Client(
            transport=transport, headers=endpoint.headers, timeout=TIMEOUT, trust_env=False
        )
        return self._pools.setdefault(endpoint.socket, pool)


def pieces(file: IO[bytes]) -> Generator[bytes, None]:
    while piece := runtime.blocking(file.read, PIECE):
        yield piece


def _payload(content: object) -> bytes | Iterable[bytes]:
    if isinstance(content, str):
        return as_bytes(content)
    if isinstance(content, bytes | bytearray | memoryview):
        return bytes(content)
    if hasattr(content, "read"):
        return _only_bytes(pieces(cast(IO[bytes], content)))
    if isinstance(content, Iterable):
        return _only_bytes(content)
    raise _no_content()


def _only_bytes(content: Iterable[object]) -> Iterator[bytes]:
    for piece in content:
        if not isinstance(piece, bytes):
            raise _no_content()
        yield piece


def _no_content() -> BelljarError:
    return invalid("content is text, bytes, a binary file or a stream of bytes")


def _refused(status: int, body: bytes) -> BelljarError:
    return refusal(body, f"the server answered {status}: {body[:200].decode(errors='replace')}")


def _unreachable(endpoint: Endpoint, cause: Exception) -> BelljarError:
    place = endpoint.socket or endpoint.url
    return unavailable(f"cannot talk to the server at {place}: {str(cause) or repr(cause)}")
