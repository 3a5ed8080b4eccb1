# Written by generate.py. Change what it reads, and run it again.
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._output import base64_input
from .._route import Command
from .resource import Resource


class App(Resource):
    """A sandbox's app: an HTTP server behind a URL that lasts."""

    def deploy(
        self, command: Command, **options: Unpack[params.DeployAppParams]
    ) -> models.AppStatus:
        """Gets or creates the sandbox, and leads the URL to a new release once that is healthy."""
        return self._call(routes.DEPLOY_APP, {**options, "command": command})

    def status(self) -> models.AppStatus:
        return self._call(routes.GET_APP)

    def rollback(self) -> models.AppStatus:
        return self._call(routes.ROLLBACK_APP)

    def restart(self) -> models.AppStatus:
        return self._call(routes.RESTART_APP)

    def stop(self) -> models.AppStatus:
        return self._call(routes.STOP_APP)


class Workers(Resource):
    """A sandbox's workers: programs with an input, limits and an outcome."""

    def deploy(
        self,
        id: str,
        command: Command,
        *,
        input: str | bytes | None = None,
        **options: Unpack[params.DeployWorkerParams],
    ) -> models.WorkerStatus:
        """Gets or creates the sandbox, and returns once the program has started."""
        fields = {**options, "command": command, **base64_input(input)}
        return self._call(routes.DEPLOY_WORKER, fields, id=id)

    def status(self, id: str) -> models.WorkerStatus:
        return self._call(routes.GET_WORKER, id=id)

    def wait(self, id: str, **options: Unpack[params.WaitForWorkerParams]) -> models.WorkerStatus:
        return self._call(routes.WAIT_FOR_WORKER, options, id=id)

    def cancel(self, id: str) -> models.WorkerStatus:
        return self._call(routes.CANCEL_WORKER, id=id)

    def relaunch(self, id: str, new_id: str) -> models.WorkerStatus:
        """Runs the same release, command and input again, under a new id."""
        return self._call(routes.RELAUNCH_WORKER, {"id": new_id}, id=id)

    def list(self) -> list[models.WorkerStatus]:
        return self._call(routes.LIST_WORKERS)
