from collections.abc import AsyncGenerator
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .resource import AsyncResource


class AsyncInterpreter(AsyncResource):
    """Runs cells of Python or JavaScript, in contexts that keep their variables."""

    async def run(self, code: str, **options: Unpack[params.RunCellParams]) -> models.Execution:
        """A cell that raises is a result, not an error. Giving up interrupts it."""
        return await self._call(routes.RUN_CELL, {**options, "code": code})

    def stream(
        self, code: str, **options: Unpack[params.StreamCellParams]
    ) -> AsyncGenerator[models.CellLine, None]:
        """Yields its output as it comes. Closing the generator interrupts it."""
        return self._lines(routes.STREAM_CELL, {**options, "code": code}, lambda line: line)

    async def create_context(
        self, **options: Unpack[params.CreateContextParams]
    ) -> models.ContextInfo:
        """Starts a kernel of its own. Pass its `id` as a cell's `context`."""
        return await self._call(routes.CREATE_CONTEXT, options)

    async def contexts(self) -> list[models.ContextInfo]:
        return (await self._call(routes.LIST_CONTEXTS)).contexts

    async def interrupt(self, id: str) -> None:
        """Interrupts the cell that is running, and keeps the context's state."""
        await self._call(routes.INTERRUPT_CONTEXT, id=id)

    async def restart(self, id: str) -> None:
        """Drops a context's state."""
        await self._call(routes.RESTART_CONTEXT, id=id)

    async def remove(self, id: str) -> None:
        await self._call(routes.REMOVE_CONTEXT, id=id)
