from typing import Literal, Unpack

from .. import _routes as routes
from .. import models, params
from .._route import StrPath
from .resource import AsyncResource


class AsyncChanges(AsyncResource):
    """What a sandbox with `overlay` holds back from its host folder."""

    async def patch(self, **options: Unpack[params.GetPatchParams]) -> bytes:
        """A patch that `git apply` accepts."""
        return await self._bytes(routes.GET_PATCH, options)

    async def hunks(self, **options: Unpack[params.ListHunksParams]) -> models.HunkList:
        """The parts that `apply` and `discard` take as `hunks`, and the digest for `expect`."""
        return await self._call(routes.LIST_HUNKS, options)

    async def file(
        self, path: StrPath, side: Literal["old", "new"], *, from_: str | None = None
    ) -> bytes:
        """One side of a changed file. With `from_`, the old side is that checkpoint's."""
        return await self._bytes(
            routes.GET_CHANGED_FILE, {"path": path, "side": side, "from": from_}
        )

    async def digest(self, **options: Unpack[params.GetDigestParams]) -> str:
        """Names them as they are. With it as `expect`, `apply` takes no others."""
        return (await self._call(routes.GET_DIGEST, options)).digest

    async def commits(self) -> list[models.Commit]:
        """The commits that the host's own branches lack, the newest first."""
        return await self._call(routes.LIST_COMMITS)

    async def fetch(self) -> list[models.GitRef]:
        """Brings the commits to the host's branch `belljar/NAME`, and leaves its files alone."""
        return await self._call(routes.FETCH_COMMITS)

    async def apply(self, **options: Unpack[params.ApplyChangesParams]) -> models.Applied:
        """Merges them into the host folder. The sandbox keeps running."""
        return await self._call(routes.APPLY_CHANGES, options)

    async def sync(self, **options: Unpack[params.SyncChangesParams]) -> models.SyncedChanges:
        """Merges the host's newer files and commits into the sandbox, and restarts it."""
        return await self._call(routes.SYNC_CHANGES, options)

    async def undo(self, **options: Unpack[params.UndoChangesParams]) -> models.Undone:
        """Takes back the last apply or, in a direct workspace, all that changed since the start."""
        return await self._call(routes.UNDO_CHANGES, options)

    async def discard(self, **options: Unpack[params.DiscardChangesParams]) -> None:
        """Stops the sandbox, and drops them."""
        await self._call(routes.DISCARD_CHANGES, options)

    async def list(self, **options: Unpack[params.ListChangesParams]) -> list[models.Change]:
        """With `stat`, each has its counts of lines."""
        return await self._call(routes.LIST_CHANGES, options)
