"""All that the async client does differently from the blocking one."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from websockets.asyncio.client import ClientConnection, connect, unix_connect

__all__ = ["Job", "Lock", "WebSocket", "blocking", "call", "dial", "hang_up", "send"]

T = TypeVar("T")
Lock = asyncio.Lock
WebSocket = ClientConnection
blocking = asyncio.to_thread

# The loop holds its tasks only weakly.
_tasks: set[asyncio.Task[Any]] = set()


class Job(Generic[T]):
    """Work beside its caller, which goes on if a wait for it is interrupted."""

    def __init__(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> None:
        self._task = asyncio.create_task(work(*arguments))
        _tasks.add(self._task)
        self._task.add_done_callback(_forget)

    async def result(self) -> T:
        return await asyncio.shield(self._task)

    def cancel(self) -> None:
        self._task.cancel()


def _forget(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    # Whoever cares about a failure asks for the result.
    if not task.cancelled():
        task.exception()


async def call(function: Callable[[Any], Any], argument: Any) -> Any:
    """Calls a user's function, which may block or be async."""
    result = await asyncio.to_thread(function, argument)
    return await result if inspect.isawaitable(result) else result


async def dial(url: str, socket: str | None, **options: Any) -> WebSocket:
    return await (unix_connect(socket, url, **options) if socket else connect(url, **options))


async def send(socket: WebSocket, data: bytes, *, text: bool) -> None:
    await socket.send(data, text=text)


def hang_up(socket: WebSocket) -> None:
    socket.transport.abort()
