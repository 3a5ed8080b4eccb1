"""All that the blocking client does differently from the async one."""

import asyncio
import contextvars
import inspect
import select
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from socket import SHUT_RDWR
from typing import Any, Generic, ParamSpec, TypeVar, cast

from websockets.sync.client import ClientConnection, connect, unix_connect

__all__ = ["Job", "Lock", "WebSocket", "blocking", "call", "dial", "hang_up", "send"]

T = TypeVar("T")
P = ParamSpec("P")
Lock = threading.Lock
WebSocket = ClientConnection


class Job(Generic[T]):
    """Work beside its caller, which goes on if a wait for it is interrupted."""

    def __init__(self, work: Callable[..., T], *arguments: Any) -> None:
        self._future = Future[T]()
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(self._run, work, arguments), daemon=True).start()

    def _run(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> None:
        try:
            self._future.set_result(work(*arguments))
        except BaseException as failure:
            self._future.set_exception(failure)

    def result(self) -> T:
        return self._future.result()

    def cancel(self) -> None:
        """A thread cannot be stopped, so it runs to its end."""


def blocking(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    return work(*arguments, **keywords)


def call(function: Callable[[Any], Any], argument: Any) -> Any:
    """Calls a user's function, which may block or be async."""
    result = function(argument)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def dial(url: str, socket: str | None, **options: Any) -> WebSocket:
    opening = unix_connect(socket, url, **options) if socket else connect(url, **options)
    return cast(WebSocket, opening.__enter__())


def send(socket: WebSocket, data: bytes, *, text: bool) -> None:
    # The library reads nothing while a send waits, and a program may have to be read to go on.
    with suppress(ValueError):
        room = select.poll()
        room.register(socket.socket, select.POLLOUT)
        room.poll()
    socket.send(data, text=text)


def hang_up(socket: WebSocket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(SHUT_RDWR)
    socket.close()
