import tarfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from .. import _archive
from .._error import error, ignoring
from .._route import StrPath
from . import runtime
from .child import AsyncChild, begin
from .connection import pieces
from .resource import AsyncResource

MOST_COMPLAINT = 1000


class AsyncFolders(AsyncResource):
    """Carries whole folders between this process's machine and a sandbox that has `tar`."""

    async def upload(self, source: StrPath, target: StrPath) -> None:
        """Copies what is in `source` into `target`, which is made. Files there are replaced."""
        unpack = 'mkdir -p -- "$1" && cd -- "$1" && exec tar -xof -'
        start = {"command": ["sh", "-c", unpack, "sh", target], "stdin": True}
        with TemporaryFile() as archive:
            await runtime.blocking(_archive.pack, source, archive)
            async with begin(self, "start", start) as child:
                sending = runtime.Job(_send, archive, child)
                await _finish(child, f"upload to {target}")
                await sending.result()

    async def download(self, source: StrPath, target: StrPath) -> list[str]:
        """Fills a new or empty folder. Returns what it left out.

        That is devices, and symbolic links that lead out or have several names.
        """
        await runtime.blocking(_archive.make_empty, Path(target))
        pack = ["tar", "-cf", "-", "-C", source, "."]
        with TemporaryFile() as archive:
            async with begin(self, "start", {"command": pack}) as child:
                await _finish(child, f"download {source}", archive)
            try:
                return await runtime.blocking(_archive.unpack, archive, Path(target))
            except (tarfile.TarError, OSError, OverflowError, ValueError) as cause:
                raise error("IO_ERROR", f"cannot download {source}: {cause}") from cause


async def _send(archive: IO[bytes], child: AsyncChild) -> None:
    # If `tar` has ended early, it says why.
    with ignoring("CONFLICT"):
        async for piece in pieces(archive):
            await child.write(piece)
        await child.close_stdin()


async def _finish(child: AsyncChild, action: str, stdout: IO[bytes] | None = None) -> None:
    complaint = ""
    async for chunk in child:
        if stdout and chunk.stream == "stdout":
            await runtime.blocking(stdout.write, chunk.data)
        else:
            complaint = (complaint + chunk.text)[:MOST_COMPLAINT]
    outcome = await child.wait()
    if outcome.exit_code != 0:
        cause = complaint.strip() or f"tar ended as {outcome.state}"
        raise error("IO_ERROR", f"cannot {action}: {cause}")
