# Written by generate.py. Change what it reads, and run it again.
"""A sandbox that its handle makes at the first use, and may have to remove."""

import warnings
from contextlib import suppress

from .. import _routes as routes
from .. import models
from .._error import BelljarError, error, ignoring
from .._route import Fields, with_options
from . import runtime
from .channel import Channel
from .connection import Connection
from .resource import Place, Resource


class Tenancy(Place):
    def __init__(
        self, connection: Connection, name: str, options: Fields, *, is_temporary: bool
    ) -> None:
        super().__init__(connection, name=name)
        self._sandbox = Resource(Place(connection, name=name))
        self._options = options
        self._is_temporary = is_temporary
        self._lock = runtime.Lock()
        self._making: runtime.Job[None] | None = None
        self._lease: Channel[models.LeaseEvent] | None = None
        self._is_made = False
        self._is_closed = False

    def reach(self) -> Connection:
        if self._is_closed and self._is_temporary:
            raise error("NOT_FOUND", f"{self.names['name']} has been closed")
        if not self._is_made:
            with self._lock:
                # The server finishes it in any case, so an interrupted caller must not lose it.
                self._making = making = self._making or runtime.Job(self._make)
            making.result()
        return self.connection

    def _make(self) -> None:
        fields = with_options(self._options, "secrets", "from")
        try:
            if self._is_temporary:
                identity = {"name": self.names["name"], "temporary": True}
                self._sandbox._call(routes.CREATE_SANDBOX, fields | identity)
                # A private server ends with this process, and takes it along.
                if not self.connection.is_private:
                    self._take_lease()
            elif fields["from"] is None:
                self._sandbox._call(routes.GET_OR_CREATE_SANDBOX, fields)
            else:
                self._sandbox._call(routes.CREATE_SANDBOX, fields | self.names)
        except BelljarError:
            # The next use tries again.
            with self._lock:
                self._making = None
            raise
        self._is_made = True
        if self._is_closed:
            self.close()

    def _take_lease(self) -> None:
        try:
            self._lease = self.connection.channel(routes.LEASE_SANDBOX, self.names)
        except BelljarError:
            with suppress(BelljarError):
                self._sandbox._call(routes.REMOVE_SANDBOX)
            raise

    def close(self) -> None:
        self._is_closed = True
        if not (self._is_temporary and self._is_made):
            return
        self._is_made = False
        try:
            if not self.connection.is_closed:
                self._remove_or_keep()
        finally:
            if self._lease:
                self._lease.close()

    def _remove_or_keep(self) -> None:
        try:
            with ignoring("NOT_FOUND"):
                self._sandbox._call(routes.REMOVE_SANDBOX)
        except BelljarError as failure:
            if failure.code != "CONFLICT":
                raise
            self._sandbox._call(routes.STOP_SANDBOX)
            warnings.warn(f"a temporary sandbox was kept: {failure}", stacklevel=5)
