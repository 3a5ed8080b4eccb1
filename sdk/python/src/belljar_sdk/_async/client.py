from collections.abc import AsyncGenerator
from typing import Any, Self, Unpack

from .. import _routes as routes
from .. import models, params
from .._error import invalid
from .._route import StrPath, given, with_options
from .._server import Endpoint, PrivateServer
from .connection import AsyncConnection, Content
from .resource import AsyncPlace, AsyncResource
from .sandbox import AsyncSandbox, event_in, tenancy
from .tenants import AsyncTenants


class AsyncBelljar(AsyncResource):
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
        self._connection = AsyncConnection(server)
        super().__init__(AsyncPlace(self._connection))
        self.tenants = AsyncTenants(self._place)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Hangs up, gives up its temporary sandboxes, and ends its own server."""
        await self._connection.close()

    def temporary(self, **options: Unpack[params.CreateSandboxParams]) -> AsyncSandbox:
        """One that is made when it is first used, and goes when it or this client is closed."""
        return AsyncSandbox._at(tenancy(self._connection, None, options))

    async def create(
        self, name: str, **options: Unpack[params.CreateSandboxParams]
    ) -> AsyncSandbox:
        """Makes and starts a sandbox that lasts until it is removed."""
        fields = with_options(options, "secrets", "from") | {"name": name}
        return self.sandbox((await self._call(routes.CREATE_SANDBOX, fields)).name)

    async def get_or_create(
        self, name: str, **options: Unpack[params.GetOrCreateSandboxParams]
    ) -> tuple[AsyncSandbox, bool]:
        """Also says whether it made it. An option that differs from its own is a `CONFLICT`."""
        fields = with_options(options, "secrets")
        found = await self._call(routes.GET_OR_CREATE_SANDBOX, fields, name=name)
        return self.sandbox(name), found.created

    def sandbox(self, name: str) -> AsyncSandbox:
        """A handle to the sandbox of this name. It need not exist yet."""
        return AsyncSandbox._at(AsyncPlace(self._connection, name=name))

    async def overview(self) -> list[models.SandboxOverview]:
        """As `list`, with what runs in each, its ports, and whether it needs the user."""
        return await self._call(routes.LIST_OVERVIEWS)

    def events(
        self, **options: Unpack[params.GetAllEventsParams]
    ) -> AsyncGenerator[models.SandboxEvent, None]:
        """All sandboxes' milestones or, with `follow`, also those that come."""
        return self._lines(routes.GET_ALL_EVENTS, options, event_in)

    async def checkpoints(
        self, **options: Unpack[params.ListCheckpointsParams]
    ) -> list[models.CheckpointInfo]:
        """The oldest first."""
        return await self._call(routes.LIST_CHECKPOINTS, options)

    async def remove_checkpoint(self, checkpoint: str) -> None:
        """What was built on it keeps working."""
        await self._call(routes.REMOVE_CHECKPOINT, checkpoint=checkpoint)

    async def remove_checkpoints(self, *names: str) -> None:
        """Removes all that it can, much quicker than one by one."""
        await self._call(routes.REMOVE_CHECKPOINTS, {"names": names})

    async def pull_image(self, name: str) -> models.ImageInfo:
        """Asks the registry what the name is today, and fetches the layers that are not stored."""
        return await self._call(routes.PULL_IMAGE, {"name": name})

    async def images(self) -> list[models.ImageInfo]:
        return await self._call(routes.LIST_IMAGES)

    async def image(self, image: str) -> models.ImageInfo:
        return await self._call(routes.GET_IMAGE, image=image)

    async def remove_image(self, image: str) -> None:
        """The sandboxes and checkpoints that were made from it keep working."""
        await self._call(routes.REMOVE_IMAGE, image=image)

    async def upload(self, archive: Content) -> str:
        """Sends a tar or tar.gz archive, and returns the `upload` that a deploy takes."""
        return (await self._call(routes.UPLOAD, content=archive)).id

    async def metrics(self) -> str:
        """For the operator: the text that Prometheus reads."""
        return (await self._bytes(routes.GET_METRICS)).decode()

    async def version(self) -> str:
        """The server's version."""
        return (await self._call(routes.GET_HEALTH)).version

    async def openapi(self) -> Any:
        return await self._call(routes.GET_OPEN_API)

    async def list(self, **options: Unpack[params.ListSandboxesParams]) -> list[models.SandboxInfo]:
        """By name. `label` is `KEY` or `KEY=VALUE`, and `after` the last name of the page before."""
        return await self._call(routes.LIST_SANDBOXES, options)
