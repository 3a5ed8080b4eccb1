"""A backend for Deep Agents. It needs `belljar-sdk[deepagents]`, and `python3` in the sandbox."""

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from ._error import BelljarError, ignoring
from ._sync.sandbox import Sandbox

__all__ = ["BelljarSandbox"]

# What `timeout` gives, which models know.
TIMED_OUT = 124
FILE_ERRORS = {"NOT_FOUND": "file_not_found", "PERMISSION_DENIED": "permission_denied"}


class BelljarSandbox(BaseSandbox):
    """Runs an agent's commands and file tools in a sandbox, which stays its caller's to close."""

    def __init__(self, sandbox: Sandbox, *, timeout: int = 120) -> None:
        """`timeout` is in seconds, for a command that names none. 0 means no limit."""
        self.sandbox = sandbox
        self._timeout = timeout

    @property
    def id(self) -> str:
        return self.sandbox.name

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        seconds = self._timeout if timeout is None else timeout
        # One stream, so that errors stand where they happened.
        result = self.sandbox.run(f"exec 2>&1; {command}", timeout=seconds or None)
        notes = [*result.hints]
        if result.denied_hosts:
            notes.append(f"these hosts are not allowed: {', '.join(result.denied_hosts)}")
        if result.state != "exited":
            notes.append(f"the command ended as {result.state}")
        return ExecuteResponse(
            output=result.stdout + result.stderr + "".join(f"\n[{note}]" for note in notes),
            exit_code=TIMED_OUT if result.state == "timed_out" else result.exit_code,
            truncated=result.stdout_dropped_bytes > 0,
        )

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self.sandbox.files.write(path, content)
        except BelljarError as failure:
            return FileUploadResponse(path, error=self._name(failure, path))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, content=self.sandbox.files.read(path))
        except BelljarError as failure:
            return FileDownloadResponse(path, error=self._name(failure, path))

    def _name(self, failure: BelljarError, path: str) -> str:
        with ignoring(failure.code, "NOT_FOUND"):
            if self.sandbox.files.stat(path).kind == "directory":
                return "is_directory"
        return FILE_ERRORS.get(failure.code, str(failure))
