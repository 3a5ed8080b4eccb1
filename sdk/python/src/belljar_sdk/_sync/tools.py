# Written by generate.py. Change what it reads, and run it again.
from typing import Any

from .. import _routes as routes
from .. import models
from .._route import NO_FIELDS, Fields, to_json
from .resource import Resource


class Tools(Resource):
    """A sandbox's tools for a model."""

    def list(self) -> models.ToolList:
        """Each with its schemas, and the instructions that go with them."""
        return self._call(routes.LIST_TOOLS)

    def call(self, tool: str, input: Fields = NO_FIELDS) -> models.ToolOutput:
        return self._call(routes.CALL_TOOL, content=to_json(input), tool=tool)

    def mcp(self, message: Fields, *, structured: bool = True) -> Any:
        """Sends one MCP message, and returns the answer if it has one."""
        return self._call(routes.MCP, {"structured": structured}, to_json(message))
