# Written by generate.py. Change what it reads, and run it again.
import tarfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from .. import _archive
from .._error import error, ignoring
from .._route import StrPath
from . import runtime
from .child import Child, begin
from .connection import pieces
from .resource import Resource

MOST_COMPLAINT = 1000


class Folders(Resource):
    """Carries whole folders between this process's machine and a sandbox that has `tar`."""

    def upload(self, source: StrPath, target: StrPath) -> None:
        """Copies what is in `source` into `target`, which is made. Files there are replaced."""
        unpack = 'mkdir -p -- "$1" && cd -- "$1" && exec tar -xof -'
        start = {"command": ["sh", "-c", unpack, "sh", target], "stdin": True}
        with TemporaryFile() as archive:
            runtime.blocking(_archive.pack, source, archive)
            with begin(self, "start", start) as child:
                sending = runtime.Job(_send, archive, child)
                _finish(child, f"upload to {target}")
                sending.result()

    def download(self, source: StrPath, target: StrPath) -> list[str]:
        """Fills a new or empty folder. Returns what it left out.

        That is devices, and symbolic links that lead out or have several names.
        """
        runtime.blocking(_archive.make_empty, Path(target))
        pack = ["tar", "-cf", "-", "-C", source, "."]
        with TemporaryFile() as archive:
            with begin(self, "start", {"command": pack}) as child:
                _finish(child, f"download {source}", archive)
            try:
                return runtime.blocking(_archive.unpack, archive, Path(target))
            except (tarfile.TarError, OSError, OverflowError, ValueError) as cause:
                raise error("IO_ERROR", f"cannot download {source}: {cause}") from cause


def _send(archive: IO[bytes], child: Child) -> None:
    # If `tar` has ended early, it says why.
    with ignoring("CONFLICT"):
        for piece in pieces(archive):
            child.write(piece)
        child.close_stdin()


def _finish(child: Child, action: str, stdout: IO[bytes] | None = None) -> None:
    complaint = ""
    for chunk in child:
        if stdout and chunk.stream == "stdout":
            runtime.blocking(stdout.write, chunk.data)
        else:
            complaint = (complaint + chunk.text)[:MOST_COMPLAINT]
    outcome = child.wait()
    if outcome.exit_code != 0:
        cause = complaint.strip() or f"tar ended as {outcome.state}"
        raise error("IO_ERROR", f"cannot {action}: {cause}")
