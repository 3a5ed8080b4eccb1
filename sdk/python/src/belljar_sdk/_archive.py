"""Folders as tar archives. `tarfile`'s own filters are missing from some releases of 3.11."""

import os
import shutil
import tarfile
from itertools import dropwhile
from pathlib import Path, PurePosixPath
from typing import IO

from ._error import error
from ._route import StrPath


def pack(folder: StrPath, file: IO[bytes]) -> None:
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name in sorted(os.listdir(folder)):
            archive.add(Path(folder, name), name)
    file.seek(0)


def make_empty(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise error("ALREADY_EXISTS", f"{folder} is not empty")


def unpack(file: IO[bytes], folder: Path) -> list[str]:
    """Fills an empty folder from an archive that a sandbox made, and returns what it left out."""
    left_out: list[str] = []
    links: dict[Path, str] = {}
    file.seek(0)
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for entry in archive:
            if not _is_harmless(entry):
                left_out.append(str(PurePosixPath(entry.name)))
                continue
            path = folder / entry.name
            (path if entry.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if entry.issym():
                links[path] = entry.linkname
            elif entry.islnk():
                if (first := folder / entry.linkname).is_file():
                    path.hardlink_to(first)
                    continue
                # It is another name of a symbolic link, or of something that was left out.
                left_out.append(str(PurePosixPath(entry.name)))
                if links.pop(first, None):
                    left_out.append(str(PurePosixPath(entry.linkname)))
            elif content := archive.extractfile(entry):
                # The sandbox chose the mode, and must not get a set-user-id program here.
                made = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode & 0o777)
                with open(made, "wb") as copy:
                    shutil.copyfileobj(content, copy)
                os.utime(path, (entry.mtime, entry.mtime))
    # Last, so that nothing is written through one.
    for path, target in links.items():
        path.symlink_to(target)
    return left_out


def _is_harmless(entry: tarfile.TarInfo) -> bool:
    name, target = PurePosixPath(entry.name), PurePosixPath(entry.linkname)
    if name.is_absolute() or ".." in name.parts or target.is_absolute():
        return False
    if not entry.issym():
        return (entry.isfile() or entry.isdir() or entry.islnk()) and ".." not in target.parts
    # After a name, which may be another link, `..` could lead anywhere.
    climbs_late = ".." in dropwhile(lambda part: part == "..", target.parts)
    return not climbs_late and target.parts.count("..") < len(name.parts)
