# Written by generate.py. Change what it reads, and run it again.
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._route import StrPath
from .resource import Resource


class Session(Resource):
    """A sandbox's Git checkout. The server fetches and pushes, so the sandbox gets no credential."""

    def start(self, repo: StrPath, **options: Unpack[params.StartSessionParams]) -> models.Started:
        """Gets or creates the sandbox, with the checkout as its private workspace."""
        return self._call(routes.START_SESSION, {**options, "repo": repo})

    def status(self) -> models.SessionStatus:
        """Against the remote as it was last fetched."""
        return self._call(routes.GET_SESSION)

    def commit(self, message: str) -> models.Committed:
        return self._call(routes.COMMIT_SESSION, {"message": message})

    def fetch(self, **options: Unpack[params.FetchSessionParams]) -> models.SessionStatus:
        return self._call(routes.FETCH_SESSION, options)

    def sync(self, **options: Unpack[params.SyncSessionParams]) -> models.Synced:
        """Merges the remote's commits. A merge that conflicts is undone."""
        return self._call(routes.SYNC_SESSION, options)

    def push(self, **options: Unpack[params.PushSessionParams]) -> models.Pushed:
        return self._call(routes.PUSH_SESSION, options)

    def pr(self, title: str, **options: Unpack[params.OpenPullRequestParams]) -> models.PullRequest:
        """Pushes, and opens a pull request or finds the open one."""
        return self._call(routes.OPEN_PULL_REQUEST, {**options, "title": title})

    def retire(self, **options: Unpack[params.RetireSessionParams]) -> models.Retired:
        """Saves unpushed work as a bundle, runs the teardown, and stops or deletes the sandbox."""
        return self._call(routes.RETIRE_SESSION, options)
