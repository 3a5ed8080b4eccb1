# Written by generate.py. Change what it reads, and run it again.
from collections.abc import Generator
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .resource import Resource


class Interpreter(Resource):
    """Runs cells of Python or JavaScript, in contexts that keep their variables."""

    def run(self, code: str, **options: Unpack[params.RunCellParams]) -> models.Execution:
        """A cell that raises is a result, not an error. Giving up interrupts it."""
        return self._call(routes.RUN_CELL, {**options, "code": code})

    def stream(
        self, code: str, **options: Unpack[params.StreamCellParams]
    ) -> Generator[models.CellLine, None]:
        """Yields its output as it comes. Closing the generator interrupts it."""
        return self._lines(routes.STREAM_CELL, {**options, "code": code}, lambda line: line)

    def create_context(self, **options: Unpack[params.CreateContextParams]) -> models.ContextInfo:
        """Starts a kernel of its own. Pass its `id` as a cell's `context`."""
        return self._call(routes.CREATE_CONTEXT, options)

    def contexts(self) -> list[models.ContextInfo]:
        return (self._call(routes.LIST_CONTEXTS)).contexts

    def interrupt(self, id: str) -> None:
        """Interrupts the cell that is running, and keeps the context's state."""
        self._call(routes.INTERRUPT_CONTEXT, id=id)

    def restart(self, id: str) -> None:
        """Drops a context's state."""
        self._call(routes.RESTART_CONTEXT, id=id)

    def remove(self, id: str) -> None:
        self._call(routes.REMOVE_CONTEXT, id=id)
