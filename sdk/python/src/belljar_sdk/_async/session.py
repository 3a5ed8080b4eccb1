from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._route import StrPath
from .resource import AsyncResource


class AsyncSession(AsyncResource):
    """A sandbox's Git checkout. The server fetches and pushes, so the sandbox gets no credential."""

    async def start(
        self, repo: StrPath, **options: Unpack[params.StartSessionParams]
    ) -> models.Started:
        """Gets or creates the sandbox, with the checkout as its private workspace."""
        return await self._call(routes.START_SESSION, {**options, "repo": repo})

    async def status(self) -> models.SessionStatus:
        """Against the remote as it was last fetched."""
        return await self._call(routes.GET_SESSION)

    async def commit(self, message: str) -> models.Committed:
        return await self._call(routes.COMMIT_SESSION, {"message": message})

    async def fetch(self, **options: Unpack[params.FetchSessionParams]) -> models.SessionStatus:
        return await self._call(routes.FETCH_SESSION, options)

    async def sync(self, **options: Unpack[params.SyncSessionParams]) -> models.Synced:
        """Merges the remote's commits. A merge that conflicts is undone."""
        return await self._call(routes.SYNC_SESSION, options)

    async def push(self, **options: Unpack[params.PushSessionParams]) -> models.Pushed:
        return await self._call(routes.PUSH_SESSION, options)

    async def pr(
        self, title: str, **options: Unpack[params.OpenPullRequestParams]
    ) -> models.PullRequest:
        """Pushes, and opens a pull request or finds the open one."""
        return await self._call(routes.OPEN_PULL_REQUEST, {**options, "title": title})

    async def retire(self, **options: Unpack[params.RetireSessionParams]) -> models.Retired:
        """Saves unpushed work as a bundle, runs the teardown, and stops or deletes the sandbox."""
        return await self._call(routes.RETIRE_SESSION, options)
