from typing import Any

from .. import _routes as routes
from .. import models
from .._route import NO_FIELDS, Fields, to_json
from .resource import AsyncResource


class AsyncTools(AsyncResource):
    """A sandbox's tools for a model."""

    async def list(self) -> models.ToolList:
        """Each with its schemas, and the instructions that go with them."""
        return await self._call(routes.LIST_TOOLS)

    async def call(self, tool: str, input: Fields = NO_FIELDS) -> models.ToolOutput:
        return await self._call(routes.CALL_TOOL, content=to_json(input), tool=tool)

    async def mcp(self, message: Fields, *, structured: bool = True) -> Any:
        """Sends one MCP message, and returns the answer if it has one."""
        return await self._call(routes.MCP, {"structured": structured}, to_json(message))
