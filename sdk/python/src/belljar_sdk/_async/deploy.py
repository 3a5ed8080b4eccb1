from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._output import base64_input
from .._route import Command
from .resource import AsyncResource


class AsyncApp(AsyncResource):
    """A sandbox's app: an HTTP server behind a URL that lasts."""

    async def deploy(
        self, command: Command, **options: Unpack[params.DeployAppParams]
    ) -> models.AppStatus:
        """Gets or creates the sandbox, and leads the URL to a new release once that is healthy."""
        return await self._call(routes.DEPLOY_APP, {**options, "command": command})

    async def status(self) -> models.AppStatus:
        return await self._call(routes.GET_APP)

    async def rollback(self) -> models.AppStatus:
        return await self._call(routes.ROLLBACK_APP)

    async def restart(self) -> models.AppStatus:
        return await self._call(routes.RESTART_APP)

    async def stop(self) -> models.AppStatus:
        return await self._call(routes.STOP_APP)


class AsyncWorkers(AsyncResource):
    """A sandbox's workers: programs with an input, limits and an outcome."""

    async def deploy(
        self,
        id: str,
        command: Command,
        *,
        input: str | bytes | None = None,
        **options: Unpack[params.DeployWorkerParams],
    ) -> models.WorkerStatus:
        """Gets or creates the sandbox, and returns once the program has started."""
        fields = {**options, "command": command, **base64_input(input)}
        return await self._call(routes.DEPLOY_WORKER, fields, id=id)

    async def status(self, id: str) -> models.WorkerStatus:
        return await self._call(routes.GET_WORKER, id=id)

    async def wait(
        self, id: str, **options: Unpack[params.WaitForWorkerParams]
    ) -> models.WorkerStatus:
        return await self._call(routes.WAIT_FOR_WORKER, options, id=id)

    async def cancel(self, id: str) -> models.WorkerStatus:
        return await self._call(routes.CANCEL_WORKER, id=id)

    async def relaunch(self, id: str, new_id: str) -> models.WorkerStatus:
        """Runs the same release, command and input again, under a new id."""
        return await self._call(routes.RELAUNCH_WORKER, {"id": new_id}, id=id)

    async def list(self) -> list[models.WorkerStatus]:
        return await self._call(routes.LIST_WORKERS)
