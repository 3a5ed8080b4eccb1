"""What commands read and write, which JSON carries as base64."""

import codecs
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from . import models


@dataclass(frozen=True)
class Chunk:
    """A piece of a program's output."""

    stream: models.Stream
    data: bytes
    text: str
    """`data` as UTF-8. A character that two chunks share is in the second."""
    dropped_bytes: int = 0
    """How much of this stream was left out just before it."""
    next_offset: int | None = None
    """Of a log: where to go on from."""
    type: Literal["output"] = "output"


class Chunks:
    """Makes the chunks of one program."""

    def __init__(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = defaultdict[str, codecs.IncrementalDecoder](lambda: decoder("replace"))

    def of(
        self, stream: models.Stream, data: bytes, dropped: int = 0, next_offset: int | None = None
    ) -> Chunk:
        return Chunk(stream, data, self._decoders[stream].decode(data), dropped, next_offset)


class BinaryOutput(models.Outcome):
    """A command's outcome, and its output as it wrote it."""

    stdout: bytes
    stderr: bytes
    stdout_dropped_bytes: int
    stderr_dropped_bytes: int

    @classmethod
    def from_base64(cls, output: models.Output) -> "BinaryOutput":
        streams = {"stdout": b64decode(output.stdout), "stderr": b64decode(output.stderr)}
        return cls.model_validate(dict(output) | streams)

    def as_text(self) -> models.Output:
        stdout, stderr = (it.decode(errors="replace") for it in (self.stdout, self.stderr))
        return models.Output.model_validate(dict(self) | {"stdout": stdout, "stderr": stderr})


def as_bytes(data: str | bytes) -> bytes:
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


def base64_input(input: str | bytes | None) -> dict[str, str | None]:
    """The encoding is also that of the answer's output."""
    text = None if input is None else b64encode(as_bytes(input)).decode()
    return {"input": text, "encoding": "base64"}
