"""Turns a method's arguments into a request, and the answer into its type."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Generic, TypeAlias, TypeVar
from urllib.parse import quote, urlencode

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ._error import BelljarError, invalid, unavailable

T = TypeVar("T")
StrPath: TypeAlias = str | os.PathLike[str]
Command: TypeAlias = str | Sequence[StrPath]
"""Shell text, or a program and its arguments."""
Fields: TypeAlias = Mapping[str, Any]
NO_FIELDS: Fields = MappingProxyType({})


@dataclass
class Route(Generic[T]):
    method: str
    path: str
    reply: Any
    """The type of its answer, or of each line or message."""
    query: Sequence[str] = ()

    def request(self, names: Fields, fields: Fields) -> tuple[str, dict[str, Any]]:
        """The path with its query, and the fields that are left for the body."""
        body = given(fields)
        query = [(key, it) for key in self.query if key in body for it in _texts(body.pop(key))]
        path = self.path.format_map({key: _segment(name) for key, name in names.items()})
        return path + "?" * bool(query) + urlencode(query, errors="surrogateescape"), body

    def parse(self, answer: bytes | str) -> T:
        try:
            return self._adapter.validate_json(answer or "null")
        except ValidationError as cause:
            raise unavailable(f"the server's answer is not Belljar's: {cause}") from cause

    def parse_event(self, line: str) -> T | None:
        """Gives `None` for a kind that a later server has added, and raises an `error`."""
        try:
            event: Any = self._adapter.validate_json(line)
        except ValidationError as cause:
            if cause.errors()[0]["type"] == "union_tag_invalid":
                return None
            raise unavailable(f"the server's answer is not Belljar's: {cause}") from cause
        if event.type == "error":
            raise BelljarError(event.error)
        return event  # type: ignore[no-any-return]

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.reply)


def given(fields: Fields) -> dict[str, Any]:
    """Those that are not `None`, with `from_` as `from`."""
    return {key.removesuffix("_"): it for key, it in fields.items() if it is not None}


def with_options(fields: Fields, *own: str) -> dict[str, Any]:
    """Puts all but the request's `own` fields under `options`."""
    options = given(fields)
    return {key: options.pop(key, None) for key in own} | {"options": options}


def to_json(value: object) -> bytes:
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False, default=_plain).encode()
    except (TypeError, ValueError) as cause:
        raise invalid(f"JSON cannot carry this: {cause}") from cause


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _segment(name: object) -> str:
    # A URL would lose these, and so lead to another route.
    if name in ("", ".", ".."):
        raise invalid(f"{name!r} is not a name")
    return quote(str(name), safe="", errors="surrogateescape")


def _texts(value: object) -> list[str]:
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, str | int | float | os.PathLike):
        return [os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)]
    if not isinstance(value, Sequence):
        raise invalid(f"{value!r} is not text, a number, a path or a list")
    # A list that came out empty must not be taken for everything.
    return [text for item in value for text in _texts(item)] or [""]
