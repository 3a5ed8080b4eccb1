from collections.abc import Callable
from contextlib import suppress
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .._error import BelljarError
from .._host_tool import HostTool, HostTools, host_tools
from . import runtime
from .channel import AsyncChannel
from .resource import AsyncResource


class AsyncCode(AsyncResource):
    """Code Mode: a TypeScript program runs in the sandbox, and calls tools that run here."""

    async def run(
        self,
        code: str,
        *,
        tools: HostTools = (),
        on_log: Callable[[str], None] | None = None,
        **options: Unpack[params.OpenCodeSocketParams],
    ) -> models.Report:
        """A program that fails is a result, not an error."""
        offered = host_tools(tools)
        if not offered and not on_log and "sandbox_tools" not in options:
            return await self._call(routes.RUN_CODE, {**options, "code": code})
        by_name = {tool.name: tool for tool in offered}
        declared = [tool.declaration() for tool in offered]
        calls: dict[int, runtime.Job[None]] = {}

        async def answer(call: models.CodeEventCall) -> None:
            await _answer(channel, by_name[call.tool], call)
            calls.pop(call.id, None)

        async with self._channel(routes.OPEN_CODE_SOCKET) as channel:
            await channel.say("start", {**options, "code": code, "tools": declared})
            try:
                while not isinstance(event := await channel.receive(), models.CodeEventEnded):
                    if isinstance(event, models.CodeEventCall):
                        calls[event.id] = runtime.Job(answer, event)
                    elif isinstance(event, models.CodeEventLog) and on_log:
                        on_log(event.text)
            finally:
                for job in list(calls.values()):
                    job.cancel()
        return models.Report(**event.model_dump(exclude={"type"}))

    async def declarations(self, *, tools: HostTools = (), sandbox_tools: bool = True) -> str:
        """The functions that a program can call, as TypeScript for a model to read."""
        declared = [tool.declaration() for tool in host_tools(tools)]
        fields = {"tools": declared, "sandbox_tools": sandbox_tools}
        return (await self._call(routes.DECLARE_TOOLS, fields)).declarations


async def _answer(
    channel: AsyncChannel[models.CodeEvent], tool: HostTool, call: models.CodeEventCall
) -> None:
    try:
        value = await runtime.call(tool.execute, call.arguments)
        await channel.say("result", {"id": call.id, "value": value})
    except Exception as failure:
        message = (str(failure) or type(failure).__name__).encode(errors="replace").decode()
        # The program may have ended.
        with suppress(BelljarError):
            await channel.say("failure", {"id": call.id, "message": message})
