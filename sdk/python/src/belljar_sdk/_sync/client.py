# Written by generate.py. Change what it reads, and run it again.
from collections.abc import Generator
from typing import Any, Self, Unpack

from .. import _routes as routes
from .. import models, params
from .._error import invalid
from .._route import StrPath, given, with_options
from .._server import Endpoint, PrivateServer
from .connection import Connection, Content
from .resource import Place, Resource
from .sandbox import Sandbox, event_in, tenancy
from .tenants import Tenants


class Belljar(Resource):
    """A client. With no `url` or `socket`, it starts a server of its own when it is first used."""

    def __init__(
        self,
        url: str | None = None,
        *,
        socket: StrPath | None = None,
        token: str | None = None,
        tenant: str | None = None,
        binary: StrPath | None = None,
        home: StrPath | None = None,
    ) -> None:
        """`token`, by default `BELLJAR_TOKEN`, is for a server that runs already. With the
        operator's, it can act as a `tenant`. `binary` and `home` are for a server of its own.
        """
        server: Endpoint | PrivateServer
        if url is None and socket is None:
            if stray := given({"token": token, "tenant": tenant}):
                raise invalid(f"{' and '.join(stray)} can be used only with a url or a socket")
            server = PrivateServer(binary, home)
        else:
            chosen = given({"url": url, "socket": socket, "binary": binary, "home": home})
            if len(chosen) > 1:
                raise invalid(f"{' and '.join(chosen)} cannot be used together")
            server = Endpoint.of(url, socket, token, tenant)
        self._connection = Connection(server)
        super().__init__(Place(self._connection))
        self.tenants = Tenants(self._place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hangs up, gives up its temporary sandboxes, and ends its own server."""
        self._connection.close()

    def temporary(self, **options: Unpack[params.CreateSandboxParams]) -> Sandbox:
        """One that is made when it is first used, and goes when it or this client is closed."""
        return Sandbox._at(tenancy(self._connection, None, options))

    def create(self, name: str, **options: Unpack[params.CreateSandboxParams]) -> Sandbox:
        """Makes and starts a sandbox that lasts until it is removed."""
        fields = with_options(options, "secrets", "from") | {"name": name}
        return self.sandbox((self._call(routes.CREATE_SANDBOX, fields)).name)

    def get_or_create(
        self, name: str, **options: Unpack[params.GetOrCreateSandboxParams]
    ) -> tuple[Sandbox, bool]:
        """Also says whether it made it. An option that differs from its own is a `CONFLICT`."""
        fields = with_options(options, "secrets")
        found = self._call(routes.GET_OR_CREATE_SANDBOX, fields, name=name)
        return self.sandbox(name), found.created

    def sandbox(self, name: str) -> Sandbox:
        """A handle to the sandbox of this name. It need not exist yet."""
        return Sandbox._at(Place(self._connection, name=name))

    def overview(self) -> list[models.SandboxOverview]:
        """As `list`, with what runs in each, its ports, and whether it needs the user."""
        return self._call(routes.LIST_OVERVIEWS)

    def events(
        self, **options: Unpack[params.GetAllEventsParams]
    ) -> Generator[models.SandboxEvent, None]:
        """All sandboxes' milestones or, with `follow`, also those that come."""
        return self._lines(routes.GET_ALL_EVENTS, options, event_in)

    def checkpoints(
        self, **options: Unpack[params.ListCheckpointsParams]
    ) -> list[models.CheckpointInfo]:
        """The oldest first."""
        return self._call(routes.LIST_CHECKPOINTS, options)

    def remove_checkpoint(self, checkpoint: str) -> None:
        """What was built on it keeps working."""
        self._call(routes.REMOVE_CHECKPOINT, checkpoint=checkpoint)

    def remove_checkpoints(self, *names: str) -> None:
        """Removes all that it can, much quicker than one by one."""
        self._call(routes.REMOVE_CHECKPOINTS, {"names": names})

    def pull_image(self, name: str) -> models.ImageInfo:
        """Asks the registry what the name is today, and fetches the layers that are not stored."""
        return self._call(routes.PULL_IMAGE, {"name": name})

    def images(self) -> list[models.ImageInfo]:
        return self._call(routes.LIST_IMAGES)

    def image(self, image: str) -> models.ImageInfo:
        return self._call(routes.GET_IMAGE, image=image)

    def remove_image(self, image: str) -> None:
        """The sandboxes and checkpoints that were made from it keep working."""
        self._call(routes.REMOVE_IMAGE, image=image)

    def upload(self, archive: Content) -> str:
        """Sends a tar or tar.gz archive, and returns the `upload` that a deploy takes."""
        return (self._call(routes.UPLOAD, content=archive)).id

    def metrics(self) -> str:
        """For the operator: the text that Prometheus reads."""
        return (self._bytes(routes.GET_METRICS)).decode()

    def version(self) -> str:
        """The server's version."""
        return (self._call(routes.GET_HEALTH)).version

    def openapi(self) -> Any:
        return self._call(routes.GET_OPEN_API)

    def list(self, **options: Unpack[params.ListSandboxesParams]) -> list[models.SandboxInfo]:
        """By name. `label` is `KEY` or `KEY=VALUE`, and `after` the last name of the page before."""
        return self._call(routes.LIST_SANDBOXES, options)
