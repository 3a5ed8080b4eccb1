import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, get_type_hints

from pydantic import TypeAdapter

from ._error import invalid


@dataclass(frozen=True)
class HostTool:
    """A tool that runs in this process. A program in a sandbox calls it as `external_NAME`."""

    name: str
    execute: Callable[[Any], Any]
    """It may be async. Its input is untrusted, and checked only if there is an `input_schema`."""
    description: str = ""
    input_schema: Mapping[str, Any] | None = None
    output_schema: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "HostTool":
        """Takes the name, the description and the schemas from a function's definition."""
        name = getattr(function, "__name__", "")
        if not name.isidentifier():
            raise invalid(f"{function!r} has no name: give it one with HostTool")
        call = TypeAdapter[Any](function)
        result = TypeAdapter[Any](get_type_hints(function).get("return", Any))
        return cls(
            name,
            lambda input: call.validate_python({} if input is None else input),
            inspect.getdoc(function) or "",
            call.json_schema(),
            result.json_schema(mode="serialization") or None,
        )

    def declaration(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "execute"}


HostTools: TypeAlias = Iterable[HostTool | Callable[..., Any]]


def host_tools(tools: HostTools) -> list[HostTool]:
    return [tool if isinstance(tool, HostTool) else HostTool.of(tool) for tool in tools]
