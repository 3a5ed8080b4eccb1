# Written by generate.py. Change what it reads, and run it again.
from collections.abc import Generator

from .. import _routes as routes
from .. import models
from .._error import invalid
from .._route import StrPath
from .connection import Content
from .resource import Resource


class Files(Resource):
    """A sandbox's files, with its programs' rights. A relative path starts from the workspace."""

    def read(self, path: StrPath, *, offset: int = 0) -> bytes:
        return self._bytes(routes.READ_FILE, {"path": path, "offset": offset})

    def read_text(self, path: StrPath, encoding: str = "utf-8-sig") -> str:
        """By default as UTF-8, without a byte-order mark."""
        return (self.read(path)).decode(encoding)

    def stream(self, path: StrPath, *, offset: int = 0) -> Generator[bytes, None]:
        """For a file of any size."""
        return self._pieces(routes.READ_FILE, {"path": path, "offset": offset})

    def write(
        self,
        path: StrPath,
        content: Content,
        *,
        mode: int | None = None,
        create_new: bool = False,
        append: bool = False,
    ) -> None:
        """Makes its folders. The content appears whole or not at all.

        Without a `mode`, such as `0o755`, a file keeps the one that it has.
        """
        if not isinstance(mode, int | None):
            raise invalid("a mode is a number, such as 0o644")
        octal = None if mode is None else f"{mode:o}"
        fields = {"path": path, "mode": octal, "create_new": create_new, "append": append}
        self._call(routes.WRITE_FILE, fields, content)

    def stat(self, path: StrPath, *, follow: bool = True) -> models.Metadata:
        return self._call(routes.STAT_FILE, {"path": path, "follow": follow})

    def real_path(self, path: StrPath) -> str:
        """Where a path leads, through every link. It need not exist."""
        return (self._call(routes.REAL_PATH, {"path": path})).path

    def mkdir(self, path: StrPath) -> None:
        """Makes a folder and its parents, unless they exist."""
        self._call(routes.MAKE_FOLDER, {"path": path})

    def rename(self, source: StrPath, target: StrPath) -> None:
        self._call(routes.RENAME_FILE, {"from": source, "to": target})

    def copy(self, source: StrPath, target: StrPath) -> None:
        """Copies a file or a folder. `target` is the copy's own path; files there are replaced."""
        self._call(routes.COPY_FILE, {"from": source, "to": target})

    def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        self._call(routes.REMOVE_FILE, {"path": path, "recursive": recursive})

    def list(self, path: StrPath = ".") -> list[models.Entry]:
        """A folder's entries. The sandbox chose the names: do not trust them as host paths."""
        return self._call(routes.LIST_FILES, {"path": path})
