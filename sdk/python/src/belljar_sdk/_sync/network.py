# Written by generate.py. Change what it reads, and run it again.
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .resource import Resource


class Hosts(Resource):
    """The hosts that a sandbox may reach. Changes take effect at once."""

    def allow(self, *hosts: str, save: bool = False) -> models.AllowedHosts:
        """With `save`, it also writes them to the workspace's `belljar.toml`."""
        return self._call(routes.ALLOW_HOSTS, {"hosts": hosts, "save": save})

    def deny(self, *hosts: str) -> None:
        """Ends their connections, waiting ones too, and drops their secrets."""
        self._call(routes.DENY_HOSTS, {"hosts": hosts})

    def waiting(self) -> list[models.WaitingHost]:
        """Those that connections are waiting for, in a sandbox that has `ask`."""
        return self._call(routes.LIST_WAITING_HOSTS)


class Ports(Resource):
    """A sandbox's ports that are published on the server's host."""

    def publish(
        self, port: int, **options: Unpack[params.PublishPortParams]
    ) -> models.PublishedPort:
        """Repeated, it gives the same URL."""
        return self._call(routes.PUBLISH_PORT, options, port=port)

    def close(self, port: int) -> None:
        self._call(routes.CLOSE_PORT, port=port)

    def preview(self, port: int, **options: Unpack[params.CreatePreviewParams]) -> models.Preview:
        """A link to the port on the server itself. Repeated, it is a new link to the same origin."""
        return self._call(routes.CREATE_PREVIEW, {**options, "port": port})

    def remove_preview(self, port: int) -> None:
        """Ends a preview, with all its links."""
        self._call(routes.REMOVE_PREVIEW, port=port)

    def list(self) -> list[models.PublishedPort]:
        return self._call(routes.LIST_PORTS)
