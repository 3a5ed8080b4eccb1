# Written by generate.py. Change what it reads, and run it again.

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypeAliasType

from belljar_sdk._model import Model


class AllowedHosts(Model):
    saved_in: str | None
    """The file that they were saved in."""


AppState = TypeAliasType("AppState", Literal["running", "restarting", "sleeping", "stopped"] | str)
"""Whether an app runs."""


Capability = TypeAliasType(
    "Capability",
    Literal[
        "exec",
        "processes",
        "pty",
        "files",
        "ports",
        "isolation",
        "mounts",
        "hide",
        "network_off",
        "allow_hosts",
        "secrets",
        "overlay",
        "checkpoints",
        "memory",
        "cpus",
        "pids",
        "disk",
        "cpu_time",
        "address_space",
        "file_size",
        "open_files",
        "sandbox_command",
    ]
    | str,
)
"""Something that a provider can do or enforce."""


class CellError(Model):
    """What a cell raised."""

    name: str
    """Such as `ValueError`, or `KernelDied`."""
    value: str
    """Its message."""
    traceback: str
    """Where it was raised, as plain text."""


class CellLineException(Model):
    """It raised an error, or its kernel died."""

    type: Literal["exception"]
    name: str
    """Such as `ValueError`, or `KernelDied`."""
    value: str
    """Its message."""
    traceback: str
    """Where it was raised, as plain text."""


class CellLineResult(Model):
    """It displayed something, or its last expression has this value."""

    type: Literal["result"]
    is_main_result: bool
    """Whether it is the value of the cell's last expression, and not something that it displayed."""
    text: str | None = None
    """Plain text."""
    html: str | None = None
    """HTML, as untrusted as the cell."""
    markdown: str | None = None
    """Markdown."""
    latex: str | None = None
    """LaTeX."""
    svg: str | None = None
    """SVG, as untrusted as the cell."""
    png: str | None = None
    """A PNG file, in base64."""
    jpeg: str | None = None
    """A JPEG file, in base64."""
    pdf: str | None = None
    """A PDF file, in base64."""
    javascript: str | None = None
    """A script that would draw it in a notebook."""
    json_: Annotated[Any | None, Field(alias="json")] = None
    """A JSON value."""
    data: Any | None = None
    """A pandas table of up to 100,000 values: an object with a list for each column."""
    extra: Any | None = None
    """An object of all other formats, by media type."""


class CellLineStderr(Model):
    """It printed this on stderr."""

    type: Literal["stderr"]
    text: str


class CellLineStdout(Model):
    """It printed this."""

    type: Literal["stdout"]
    text: str


CellStatus = TypeAliasType(
    "CellStatus", Literal["ok", "error", "interrupted", "timed_out", "died"] | str
)
"""Why a cell ended."""


ChangeKind = TypeAliasType("ChangeKind", Literal["added", "modified", "deleted"] | str)
"""What a sandbox did to a path."""


class ChangesDigest(Model):
    digest: str
    """For an apply's `expect`."""


class CheckpointInfo(Model):
    """A description of a checkpoint."""

    name: str
    """Its name."""
    sandbox: str
    """The sandbox that it was taken of, which may be gone."""
    workspace: str | None
    """The host folder that it holds changes to. A private workspace has none."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it was taken, in milliseconds since 1970."""
    bytes: Annotated[int, Field(ge=0)]
    """About how large its files are, with those that it shares with other checkpoints."""


class CodeEventCall(Model):
    """It called one of the client's tools. No other call on the socket has this id."""

    type: Literal["call"]
    id: Annotated[int, Field(ge=0)]
    tool: str
    arguments: Any


class CodeEventLog(Model):
    """It logged something."""

    type: Literal["log"]
    text: str


RefusedPort = TypeAliasType("RefusedPort", Annotated[int, Field(ge=0, le=65535)])


class CommandEventStarted(Model):
    """It has this id among the sandbox's processes."""

    type: Literal["started"]
    id: str


class CommandLimits(Model):
    """The limits of one command."""

    timeout_ms: Annotated[int | None, Field(ge=0)] = None
    """How long it may run."""
    cpu_seconds: Annotated[int | None, Field(ge=0)] = None
    """CPU time for each process."""
    address_space: Annotated[int | None, Field(ge=0)] = None
    """Address space for each process, in bytes."""
    file_size: Annotated[int | None, Field(ge=0)] = None
    """The largest file that it may write, in bytes."""
    open_files: Annotated[int | None, Field(ge=0)] = None
    """Open files for each process."""


class Commit(Model):
    """A commit that the sandbox has, and the host's own branches and tags have not."""

    repository: str
    """Its Git folder, from the top of the workspace. For a linked worktree it is absolute."""
    id: str
    """Its full hash."""
    subject: str
    """The first line of its message."""


class Committed(Model):
    """What [`Session::commit`] did."""

    committed: bool
    """Whether there was anything to commit."""
    commit: str | None
    """The new commit."""


class Declarations(Model):
    declarations: str
    """TypeScript."""


DenialReason = TypeAliasType(
    "DenialReason",
    Literal[
        "host_not_allowed",
        "port_not_allowed",
        "request_not_allowed",
        "private_address",
        "server_name",
        "user_denied",
        "unanswered",
    ]
    | str,
)
"""Why a host or a request was refused."""


ErrorCode = TypeAliasType(
    "ErrorCode",
    Literal[
        "FEATURE_NOT_SUPPORTED",
        "CAPABILITY_UNAVAILABLE",
        "INVALID_ARGUMENT",
        "LIMIT_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "CONFLICT",
        "TIMEOUT",
        "SANDBOX_STOPPED",
        "PROVIDER_UNAVAILABLE",
        "GIT_MISSING",
        "CLONE_FAILED",
        "PULL_FAILED",
        "COMMIT_FAILED",
        "PUSH_FAILED",
        "PR_FAILED",
        "SETUP_FAILED",
        "TEARDOWN_FAILED",
        "EGRESS_BLOCKED",
        "UPLOAD_FAILED",
        "INSTALL_FAILED",
        "LAUNCH_FAILED",
        "HEALTH_CHECK_FAILED",
        "IO_ERROR",
    ]
    | str,
)
"""The kind of an [`Error`], for programs to act on."""


class EventLineEnded(Model):
    """The record's end."""

    type: Literal["ended"]


FileKind = TypeAliasType("FileKind", Literal["file", "directory", "symlink", "other"] | str)
"""What a path is."""


class GitRef(Model):
    """A ref on the host that holds a sandbox's commits."""

    repository: str
    """Its Git folder, from the top of the workspace. For a linked worktree it is absolute."""
    name: str
    """Such as `refs/heads/belljar/fix`."""
    id: str
    """The full hash that it points to."""


Health = TypeAliasType("Health", Literal["healthy", "unhealthy", "unknown"] | str)
"""What an app's health check finds."""


class Hints(Model):
    """What a tool may do, as MCP describes it. The default assumes the worst."""

    read_only: bool
    """It changes nothing."""
    destructive: bool
    """It can lose what exists, rather than only add."""
    idempotent: bool
    """A second call with the same arguments changes nothing more."""
    open_world: bool
    """It can reach things outside the sandbox."""


class Image(Model):
    """A picture in a [`ToolOutput`]."""

    media_type: str
    """Such as `image/png`."""
    base64: str
    """The file, in base64."""


class ImageConfig(Model):
    """How an image wants to be run."""

    env: list[str]
    """Its variables, each as `NAME=VALUE`."""
    entrypoint: list[str]
    """The program that runs when none is given, with its first arguments."""
    cmd: list[str]
    """What follows the entry point."""
    working_dir: str
    """The folder that programs start in, or empty."""
    user: str
    """`USER[:GROUP]`, or empty for root."""
    labels: dict[str, str]
    """Its labels."""
    exposed_ports: list[str]
    """The ports that it says it listens on, such as `80/tcp`."""
    shell: list[str]
    """What runs shell text in a build from it, or empty for `/bin/sh -c`."""
    on_build: list[str]
    """Its `ONBUILD` instructions."""


class ImageInfo(Model):
    """A description of a stored image."""

    name: str
    """Its name in full, with the registry and the tag."""
    id: str
    """`sha256:` and the digest of its configuration. It can stand for the name."""
    digest: str | None
    """What its registry knows it by, if it was pulled."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it got its name here, in milliseconds since 1970."""
    bytes: Annotated[int, Field(ge=0)]
    """About how large its files are, with those that it shares with other images."""
    layers: list[str]
    """The ids of its layers, the topmost first."""
    config: ImageConfig
    """How it wants to be run."""


Language = TypeAliasType("Language", Literal["python", "javascript"] | str)
"""What a context's cells are written in."""


Limit = TypeAliasType("Limit", Literal["memory", "cpu_time", "file_size", "disk"] | str)
"""A limit that can end a process."""


class Metadata(Model):
    """Facts about a path."""

    kind: FileKind
    """What it is."""
    size: Annotated[int, Field(ge=0)]
    """Its size in bytes."""
    mode: Annotated[int, Field(ge=0)]
    """Its permission bits."""
    modified_at_ms: int
    """When it was last modified, in milliseconds since 1970."""
    target: str | None = None
    """What a link says, with invalid UTF-8 replaced."""
    owner: str | None = None
    """Its owner inside the sandbox: a name, or else a number."""
    group: str | None = None
    """Its group, likewise."""


class NewToken(Model):
    """What is known of a token."""

    token: str
    """It is not stored, and cannot be shown again."""
    id: str
    """What it is revoked by."""
    tenant: str
    read_only: bool
    """It can look, but not run or change anything."""
    sandboxes: list[str]
    """The only sandboxes that it can use. If there are none, it can use all."""
    created_at_ms: Annotated[int, Field(ge=0)]
    expires_at_ms: Annotated[int | None, Field(ge=0)]


class Notices(Model):
    notices: list[str]
    """To show the user. Each is given once."""


Phase = TypeAliasType(
    "Phase",
    Literal["preflight", "upload", "install", "launch", "health_check", "drain"] | str,
)
"""A step of a deploy, in the order that they come."""


class Preview(Model):
    """The way to a preview."""

    url: str
    """To open or to frame. A browser needs its query only on the first visit."""
    origin: str
    """It stays the same until the preview or its sandbox is removed."""
    key: str
    """For a program to send as the header `Belljar-Preview-Key`, in place of the query."""
    public: bool
    expires_at_ms: Annotated[int, Field(ge=0)]
    """When the link and the key stop working."""


class ProgramError(Model):
    """Why a Code Mode program failed."""

    name: str
    """The error's class, such as `TypeError` or `TimeoutError`."""
    message: str
    """What went wrong."""
    line: Annotated[int | None, Field(ge=0)]
    """Where in the source, from 1."""
    code: ErrorCode | None = None
    """The kind of a tool's failure, or of a limit that was reached."""


Provider = TypeAliasType(
    "Provider",
    Literal["native", "local", "files", "docker", "ssh", "kubernetes", "command"] | str,
)
"""What a sandbox runs on."""


class PublishedPort(Model):
    """An address on the host that leads to a port inside."""

    port: Annotated[int, Field(ge=0, le=65535)]
    """The port inside."""
    address: str
    """Where the host listens."""
    url: str
    """The address as an `http` URL. The port carries any TCP protocol."""
    listening: bool
    """
    False after a restart of the host until the sandbox is started, or if another program has
    taken the address.
    """
    route: str | None = None
    """The name of the route, if it belongs to an app."""


class PullRequest(Model):
    """The open pull request of a session's branch."""

    url: str
    """Its page."""
    number: Annotated[int, Field(ge=0)]
    """Its number."""
    created: bool
    """Whether this call opened it."""


class Pushed(Model):
    """What [`Session::push`] did."""

    pushed: bool
    """Whether the remote's branch changed."""
    branch: str
    """The session's branch."""
    commit: str
    """Its tip, here and on the remote."""


class RealPath(Model):
    path: str
    """Absolute, and with no links in it."""


Reason = TypeAliasType("Reason", Literal["git", "ignored", "git_configuration", "settings"] | str)
"""Why changes are treated apart."""


class Report(Model):
    """How a program ended."""

    success: bool
    """Whether it returned."""
    result: Any
    """What it returned; null if it returned nothing, or failed."""
    logs: list[str]
    """What it logged. If they were cut, the last one says by how much."""
    error: ProgramError | None
    """Why it failed."""


class RichResult(Model):
    """One value, in each format that its kernel has for it."""

    is_main_result: bool
    """Whether it is the value of the cell's last expression, and not something that it displayed."""
    text: str | None = None
    """Plain text."""
    html: str | None = None
    """HTML, as untrusted as the cell."""
    markdown: str | None = None
    """Markdown."""
    latex: str | None = None
    """LaTeX."""
    svg: str | None = None
    """SVG, as untrusted as the cell."""
    png: str | None = None
    """A PNG file, in base64."""
    jpeg: str | None = None
    """A JPEG file, in base64."""
    pdf: str | None = None
    """A PDF file, in base64."""
    javascript: str | None = None
    """A script that would draw it in a notebook."""
    json_: Annotated[Any | None, Field(alias="json")] = None
    """A JSON value."""
    data: Any | None = None
    """A pandas table of up to 100,000 values: an object with a list for each column."""
    extra: Any | None = None
    """An object of all other formats, by media type."""


class SandboxEventApplied(Model):
    """Held changes were written to the host."""

    kind: Literal["applied"]
    paths: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventAsked(Model):
    """A connection waits for the user to allow or deny its host."""

    kind: Literal["asked"]
    host: str
    timeout_ms: Annotated[int, Field(ge=0)]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventCheckpointed(Model):
    """Its files were saved."""

    kind: Literal["checkpointed"]
    checkpoint: str
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventCommand(Model):
    """A command has been started."""

    kind: Literal["command"]
    process: str
    """Its id, by which its output is read."""
    command: list[str]
    """Its program and arguments."""
    background: bool
    """Whether it runs without a caller that waits for it."""
    limits: CommandLimits
    """The limits that it was given, beyond the sandbox's."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventConnection(Model):
    """A program connected to an allowed host."""

    kind: Literal["connection"]
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]
    rule: str
    """What allows it."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventConnectionFailed(Model):
    """An allowed host could not be reached."""

    kind: Literal["connection_failed"]
    error: str
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventDenied(Model):
    """A program was refused a host or a request."""

    kind: Literal["denied"]
    host: str
    """With its port, unless that is 80 or 443."""
    reason: DenialReason
    request: str | None = None
    """The method and path, where a rule for those refused it."""
    quiet: bool
    """Whether it is one of the hosts whose denials are not announced."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventDiscarded(Model):
    """Held changes were thrown away."""

    kind: Literal["discarded"]
    paths: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventGap(Model):
    """Events are missing here: they came too fast, or the cursor is older than the record."""

    kind: Literal["gap"]
    events: Annotated[int | None, Field(ge=0)] = None
    """How many, if that is known."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventHostsAllowed(Model):
    """The user allowed hosts."""

    kind: Literal["hosts_allowed"]
    hosts: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventHostsDenied(Model):
    """The user denied hosts."""

    kind: Literal["hosts_denied"]
    hosts: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventPaused(Model):
    """Its processes are held still."""

    kind: Literal["paused"]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventRemoved(Model):
    """The sandbox has been removed."""

    kind: Literal["removed"]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventRestored(Model):
    """Its files were put back."""

    kind: Literal["restored"]
    checkpoint: str
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventResumed(Model):
    """Its processes go on."""

    kind: Literal["resumed"]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventSynced(Model):
    """The host's changes were brought in."""

    kind: Literal["synced"]
    paths: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventTool(Model):
    """An agent's tool was called."""

    kind: Literal["tool"]
    tool: str
    subject: str | None = None
    """The command, path or pattern that it was given. No other argument is recorded."""
    outcome: str
    """`ok`, `error` or `cancelled`."""
    error: str | None = None
    """The code of the error that kept it from running."""
    duration_ms: Annotated[int, Field(ge=0)]
    process: str | None = None
    """The process that it started or asked about."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventUndone(Model):
    """Changes to the host's files were taken back."""

    kind: Literal["undone"]
    paths: list[str]
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


SandboxState = TypeAliasType("SandboxState", Literal["running", "stopped"] | str)
"""Whether a sandbox's processes exist."""


class ServerHealth(Model):
    version: str
    """The version of Belljar."""


SetupState = TypeAliasType(
    "SetupState", Literal["none", "pending", "running", "done", "stale", "failed"] | str
)
"""How a session's set-up stands."""


Size = TypeAliasType("Size", Annotated[int, Field(ge=0)] | str)
"""Bytes, or text such as `512M` or `1.5G`. Every unit is binary."""


StartCause = TypeAliasType(
    "StartCause", Literal["created", "requested", "work", "port", "maintenance"] | str
)
"""Why a sandbox was started."""


class Started(Model):
    """What `Belljar::start_session` did."""

    name: str
    """The session's name, which is its sandbox's."""
    branch: str
    """Its branch."""
    commit: str | None
    """The branch's tip. An empty repository has none."""
    created: bool
    """Whether this call made the sandbox."""
    warm: bool
    """Whether this call forked it from a warm base."""
    setup_ran: bool
    """Whether this call ran the set-up command in it."""
    warnings: list[str]
    """What was left undone, such as a submodule on another host."""


State = TypeAliasType(
    "State",
    Literal[
        "starting",
        "running",
        "exited",
        "signaled",
        "timed_out",
        "cancelled",
        "resource_exhausted",
        "lost",
        "failed",
        "provider_unavailable",
    ]
    | str,
)
"""Where a process is in its life, or why it ended."""


StopCause = TypeAliasType(
    "StopCause",
    Literal["requested", "maintenance", "idle_timeout", "ttl", "failed", "died"] | str,
)
"""Why a sandbox stopped."""


Stream = TypeAliasType("Stream", Literal["stdout", "stderr"] | str)
"""One of a process's outputs."""


class Synced(Model):
    """What [`Session::sync`] did."""

    updated: bool
    """Whether the session's branch moved."""
    commits: Annotated[int, Field(ge=0)]
    """How many commits came in."""
    commit: str | None
    """The branch's tip. An empty repository has none."""
    warnings: list[str]
    """The submodules that were left out, or as they are."""


class TokenInfo(Model):
    """What is known of a token."""

    id: str
    """What it is revoked by."""
    tenant: str
    read_only: bool
    """It can look, but not run or change anything."""
    sandboxes: list[str]
    """The only sandboxes that it can use. If there are none, it can use all."""
    created_at_ms: Annotated[int, Field(ge=0)]
    expires_at_ms: Annotated[int | None, Field(ge=0)]


class ToolInfo(Model):
    name: str
    description: str
    input_schema: Any
    """The JSON Schema of its arguments."""
    output_schema: Any
    """The JSON Schema of its structured content."""
    hints: Hints


class ToolList(Model):
    instructions: str
    """What to tell a model about the sandbox."""
    tools: list[ToolInfo]


class ToolOutput(Model):
    """What a tool answered."""

    text: str
    """For a model. [`Tools::call`](super::Tools::call) cuts it to the policy's limit."""
    structured: Any
    """For a program, and not cut with the text."""
    images: list[Image]
    """For a model that can see."""
    is_error: bool
    """Whether the tool ran but reports a failure. A command that exits with 1 is not one."""


class Totals(Model):
    """What has been used so far, in all runs."""

    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time."""
    memory_mib_seconds: Annotated[int, Field(ge=0)]
    """Memory in use, times how long it was in use."""
    network_bytes: Annotated[int, Field(ge=0)]
    """What has crossed the sandbox's own network, also between its programs."""


class Upload(Model):
    id: str
    """It can be deployed any number of times within an hour."""


class Uploaded(Model):
    """What a deploy had to send."""

    files: Annotated[int, Field(ge=0)]
    """How many files."""
    bytes: Annotated[int, Field(ge=0)]
    """Their size in all."""


class Usage(Model):
    """What a sandbox's processes use now."""

    memory_bytes: Annotated[int, Field(ge=0)]
    """Memory in use: the cgroup's count under a memory limit, else the sum of resident sizes."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time that the living processes and their finished children have used."""
    pids: Annotated[int, Field(ge=0)]
    """Processes and threads."""
    disk_bytes: Annotated[int | None, Field(ge=0)] = None
    """What counts towards its disk limit, if it has one."""


class WaitingHost(Model):
    """A host that connections are waiting for."""

    host: str
    """What to allow or deny."""
    connections: Annotated[int, Field(ge=0)]
    """How many connections wait."""
    asked_at_ms: Annotated[int, Field(ge=0)]
    """When the first came, in milliseconds since 1970."""
    expires_at_ms: Annotated[int, Field(ge=0)]
    """When they are denied, unless the user answers."""


class AppStatus(Model):
    """An app and its current release."""

    url: str
    """Where it is served."""
    release: str
    """The current release, such as `r3`."""
    previous_release: str | None
    """The release that a rollback would bring back."""
    deployed_at_ms: Annotated[int, Field(ge=0)]
    """When the current release was deployed, in milliseconds since 1970."""
    state: AppState
    """Whether it runs."""
    health: Health
    """What its health check finds now."""
    health_detail: str | None
    """Why it is unhealthy."""
    restarts: Annotated[int, Field(ge=0)]
    """How often it has been started again after a crash, since it was deployed or woken."""
    process: str | None
    """The id of its process, which has its log."""
    folder: str
    """The release's folder, inside the sandbox."""
    uploaded: Uploaded | None = None
    """What had to be sent. Only a deploy's own answer has it."""


class CellLineEnded(Model):
    """It has ended. This comes last."""

    type: Literal["ended"]
    status: CellStatus
    """Why it ended."""
    execution_count: Annotated[int | None, Field(ge=0)]
    """Its number among its kernel's cells, if it began."""
    fresh: bool
    """Whether it was its kernel's first, and so saw no earlier state."""
    state_lost: bool
    """Whether its kernel has ended, so that the next cell gets a new one."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it took, with its wait for earlier cells."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused meanwhile."""


class Change(Model):
    """A path that differs between the sandbox and its base, or a summary of several."""

    path: str
    """From the top of the workspace. In a linked worktree's Git folder it is absolute."""
    change: ChangeKind
    """What the sandbox did to it."""
    folder: bool = False
    """It is a folder. One that comes or goes with its files is not listed."""
    conflict: bool = False
    """It has changed on the host too."""
    starts_programs: bool = False
    """
    It can make the host run a program: it is executable, or is one of the settings, hooks and
    build files that say what to run.
    """
    renamed_from: str | None = None
    """In a diff, the deleted file that this added one is at least half the same as."""
    renamed_to: str | None = None
    """In a diff, the added file that this deleted one has become."""
    summarised: Annotated[int | None, Field(ge=0)] = None
    """For a summary, how many changes it stands for."""
    reason: Reason | None = None
    """Why it is a summary."""
    insertions: Annotated[int | None, Field(ge=0)] = None
    """Lines added, where lines were counted and it is text."""
    deletions: Annotated[int | None, Field(ge=0)] = None
    """Lines removed, where lines were counted and it is text."""


class CodeEventEnded(Model):
    """It has ended, and its open calls need no answer. This comes last."""

    type: Literal["ended"]
    success: bool
    """Whether it returned."""
    result: Any
    """What it returned; null if it returned nothing, or failed."""
    logs: list[str]
    """What it logged. If they were cut, the last one says by how much."""
    error: ProgramError | None
    """Why it failed."""


class CommandEventEnded(Model):
    """It has ended. This comes last."""

    type: Literal["ended"]
    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""


class CommandEventOutput(Model):
    """On a socket, output is a binary message instead: 1 for stdout or 2 for stderr, and the bytes."""

    type: Literal["output"]
    stream: Stream
    data: str


class ContextInfo(Model):
    """A kernel, with the state that its cells have built."""

    id: str
    """Its id, unique in its sandbox."""
    language: Language
    """What its cells are written in."""
    cwd: str
    """The folder that its kernel starts in."""
    process: str
    """The id of its background process, whose log has the kernel's own messages."""


class ContextList(Model):
    contexts: list[ContextInfo]
    """Oldest first."""


class Entry(Model):
    """A name in a folder. A link is not followed."""

    name: str
    kind: FileKind
    """What it is."""
    size: Annotated[int, Field(ge=0)]
    """Its size in bytes."""
    mode: Annotated[int, Field(ge=0)]
    """Its permission bits."""
    modified_at_ms: int
    """When it was last modified, in milliseconds since 1970."""
    target: str | None = None
    """What a link says, with invalid UTF-8 replaced."""
    owner: str | None = None
    """Its owner inside the sandbox: a name, or else a number."""
    group: str | None = None
    """Its group, likewise."""


class Error(Model):
    """What went wrong."""

    code: ErrorCode
    message: str
    hint: str | None
    provider: str | None
    capability: Capability | None
    label: str | None = None
    exit_code: int | None = None
    output: str | None = None


class EventLineError(Model):
    """The rest could not be read. This comes last."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class Execution(Model):
    """How a cell ended, and what it gave."""

    status: CellStatus
    """Why it ended."""
    execution_count: Annotated[int | None, Field(ge=0)]
    """Its number among its kernel's cells, if it began."""
    fresh: bool
    """Whether it was its kernel's first, and so saw no earlier state."""
    state_lost: bool
    """Whether its kernel has ended, so that the next cell gets a new one."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it took, with its wait for earlier cells."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused meanwhile."""
    stdout: str
    """The start and the end of what it printed, up to 1 MiB."""
    stderr: str
    """The same of stderr."""
    stdout_dropped_bytes: Annotated[int, Field(ge=0)]
    """How many bytes are missing from the middle of `stdout`."""
    stderr_dropped_bytes: Annotated[int, Field(ge=0)]
    """How many bytes are missing from the middle of `stderr`."""
    results: list[RichResult]
    """What it displayed, and the value of its last expression, in order."""
    dropped_results: Annotated[int, Field(ge=0)]
    """How many results were left out, past 1,000 of them or 32 MiB."""
    error: CellError | None
    """What it raised."""


class Failure(Model):
    """The body of every answer whose status is 400 or more."""

    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class FoundSandbox(Model):
    """A description of a sandbox."""

    name: str
    """Its name."""
    provider: Provider
    """What it runs on."""
    state: SandboxState
    """Whether it is running."""
    workspace: str
    """The workspace's path, as its programs see it."""
    isolated: bool
    """Whether its programs are kept apart from the host."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it was made, in milliseconds since 1970."""
    paused: bool | None = None
    """Whether its processes are held still. Only [`Sandbox::inspect`] asks."""
    last_used_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When it was last in use. Of a running one, only [`Sandbox::inspect`] asks."""
    expires_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When its `ttl` will stop it. Only [`Sandbox::inspect`] asks."""
    stop_cause: StopCause | None = None
    """Why it is stopped."""
    deletes_at_ms: Annotated[int | None, Field(ge=0)] = None
    """From when its `delete_after` lets it be removed, unless it is started first."""
    totals: Totals
    """What it has used in all its runs, until at most 30 seconds ago."""
    labels: dict[str, str]
    """Its tags."""
    capabilities: list[Capability]
    """What it can do."""
    options: dict[str, Any]
    """The options that are set, with the values of variables hidden."""
    usage: Usage | None = None
    """What it uses now. Only [`Sandbox::inspect`] asks, and only a running sandbox answers."""
    warnings: list[str] = []
    """Protections that it lacks, and why its engine stopped it. Only [`Sandbox::inspect`] gives them."""
    network_failures: list[str] = []
    """Why its latest connections failed. Only [`Sandbox::inspect`] gives them."""
    created: bool
    """Whether this request made it."""


class Hunk(Model):
    """Some lines of a text file, its mode, or the whole of any other change."""

    id: str
    """Names it for as long as both sides of its file stay as they are."""
    change: Change
    """The change that it is a part of."""
    patch: str
    """It, for a reader."""


class HunkList(Model):
    digest: str
    """Of the changes that they are part of, for `expect`."""
    hunks: list[Hunk]


class LeaseEventError(Model):
    """The lease has ended."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class LogEventEnded(Model):
    """The log's end, with the process's state. Without `follow` it may still be running."""

    type: Literal["ended"]
    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""


class LogEventError(Model):
    """The rest could not be read. This comes last."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class LogEventOutput(Model):
    type: Literal["output"]
    stream: Stream
    data: str
    next_offset: Annotated[int, Field(ge=0)]
    """The offset in this stream from which a later request goes on."""
    dropped_bytes: Annotated[int, Field(ge=0)]
    """How many bytes just before this piece the log had no room for."""


class Outcome(Model):
    """A process's state and, once it has ended, how it did."""

    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""


class Output(Model):
    """How a command ended, and what it printed."""

    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""
    stdout: str
    """The start and the end of its stdout. In JSON it is text, with invalid UTF-8 replaced."""
    stderr: str
    """The start and the end of its stderr."""
    stdout_dropped_bytes: Annotated[int, Field(ge=0)]
    """How many bytes are missing from the middle of `stdout`."""
    stderr_dropped_bytes: Annotated[int, Field(ge=0)]
    """How many bytes are missing from the middle of `stderr`."""


class ProcessInfo(Model):
    """A process that a sandbox runs or has run."""

    id: str
    """Its id, unique in its sandbox."""
    command: list[str]
    """Its program and arguments."""
    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""
    started_at_ms: Annotated[int, Field(ge=0)]
    """When it first started, in milliseconds since 1970."""
    restarts: Annotated[int, Field(ge=0)]
    """How often the sandbox has started it again."""
    left_by: str | None
    """The id of the finished command that left it behind."""
    pid: Annotated[int | None, Field(ge=0)] = None
    """The number by which the sandbox's programs know it, or knew it."""
    note: str | None = None
    """What its starter noted."""


class Quota(Model):
    """The sums of a tenant's limits, or the most that they may be."""

    sandboxes: Annotated[int | None, Field(ge=0)]
    """Running or not."""
    memory: Size | None
    """Of the sandboxes that run, or that a published port can start."""
    cpus: float | None
    """Of the same sandboxes."""
    disk: Size | None
    """Of all sandboxes, with the size of the checkpoints and images."""
    connections: Annotated[int | None, Field(ge=0)]


class Restored(Model):
    """The sandbox after a restore."""

    name: str
    """Its name."""
    provider: Provider
    """What it runs on."""
    state: SandboxState
    """Whether it is running."""
    workspace: str
    """The workspace's path, as its programs see it."""
    isolated: bool
    """Whether its programs are kept apart from the host."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it was made, in milliseconds since 1970."""
    paused: bool | None = None
    """Whether its processes are held still. Only [`Sandbox::inspect`] asks."""
    last_used_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When it was last in use. Of a running one, only [`Sandbox::inspect`] asks."""
    expires_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When its `ttl` will stop it. Only [`Sandbox::inspect`] asks."""
    stop_cause: StopCause | None = None
    """Why it is stopped."""
    deletes_at_ms: Annotated[int | None, Field(ge=0)] = None
    """From when its `delete_after` lets it be removed, unless it is started first."""
    totals: Totals
    """What it has used in all its runs, until at most 30 seconds ago."""
    labels: dict[str, str]
    """Its tags."""
    capabilities: list[Capability]
    """What it can do."""
    options: dict[str, Any]
    """The options that are set, with the values of variables hidden."""
    usage: Usage | None = None
    """What it uses now. Only [`Sandbox::inspect`] asks, and only a running sandbox answers."""
    warnings: list[str] = []
    """Protections that it lacks, and why its engine stopped it. Only [`Sandbox::inspect`] gives them."""
    network_failures: list[str] = []
    """Why its latest connections failed. Only [`Sandbox::inspect`] gives them."""
    kept_as: str
    """A new checkpoint, which holds the files that were replaced."""


class Retired(Model):
    """What [`Session::retire`] did."""

    deleted: bool
    """Whether the sandbox is gone."""
    bundle: str | None
    """The first of `bundles`, which is most often the only one."""
    bundles: list[str]
    """
    Git bundles of the work that was uncommitted or unpushed: the checkout's, then those of the
    repositories inside it.
    """
    warnings: list[Error]
    """What went wrong without stopping the retirement, such as a failed teardown."""


class SandboxEventExit(Model):
    """A command has ended."""

    kind: Literal["exit"]
    process: str
    """Its id, by which its output is read."""
    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""
    output_bytes: Annotated[int, Field(ge=0)]
    """How much it printed."""
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventStarted(Model):
    """The sandbox is being started."""

    kind: Literal["started"]
    cause: StartCause
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxEventStopped(Model):
    """The sandbox has stopped."""

    kind: Literal["stopped"]
    cause: StopCause
    detail: str | None = None
    time: str
    """When it happened, in RFC 3339 and UTC."""
    sandbox: str | None = None
    """Whose it is, in the record of all sandboxes."""
    cursor: str
    """A later read can go on after this."""


class SandboxInfo(Model):
    """A description of a sandbox."""

    name: str
    """Its name."""
    provider: Provider
    """What it runs on."""
    state: SandboxState
    """Whether it is running."""
    workspace: str
    """The workspace's path, as its programs see it."""
    isolated: bool
    """Whether its programs are kept apart from the host."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it was made, in milliseconds since 1970."""
    paused: bool | None = None
    """Whether its processes are held still. Only [`Sandbox::inspect`] asks."""
    last_used_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When it was last in use. Of a running one, only [`Sandbox::inspect`] asks."""
    expires_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When its `ttl` will stop it. Only [`Sandbox::inspect`] asks."""
    stop_cause: StopCause | None = None
    """Why it is stopped."""
    deletes_at_ms: Annotated[int | None, Field(ge=0)] = None
    """From when its `delete_after` lets it be removed, unless it is started first."""
    totals: Totals
    """What it has used in all its runs, until at most 30 seconds ago."""
    labels: dict[str, str]
    """Its tags."""
    capabilities: list[Capability]
    """What it can do."""
    options: dict[str, Any]
    """The options that are set, with the values of variables hidden."""
    usage: Usage | None = None
    """What it uses now. Only [`Sandbox::inspect`] asks, and only a running sandbox answers."""
    warnings: list[str] = []
    """Protections that it lacks, and why its engine stopped it. Only [`Sandbox::inspect`] gives them."""
    network_failures: list[str] = []
    """Why its latest connections failed. Only [`Sandbox::inspect`] gives them."""


class SandboxOverview(Model):
    """A sandbox and what it is doing. What could not be found out in time is `None`."""

    name: str
    """Its name."""
    provider: Provider
    """What it runs on."""
    state: SandboxState
    """Whether it is running."""
    workspace: str
    """The workspace's path, as its programs see it."""
    isolated: bool
    """Whether its programs are kept apart from the host."""
    created_at_ms: Annotated[int, Field(ge=0)]
    """When it was made, in milliseconds since 1970."""
    paused: bool | None = None
    """Whether its processes are held still. Only [`Sandbox::inspect`] asks."""
    last_used_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When it was last in use. Of a running one, only [`Sandbox::inspect`] asks."""
    expires_at_ms: Annotated[int | None, Field(ge=0)] = None
    """When its `ttl` will stop it. Only [`Sandbox::inspect`] asks."""
    stop_cause: StopCause | None = None
    """Why it is stopped."""
    deletes_at_ms: Annotated[int | None, Field(ge=0)] = None
    """From when its `delete_after` lets it be removed, unless it is started first."""
    totals: Totals
    """What it has used in all its runs, until at most 30 seconds ago."""
    labels: dict[str, str]
    """Its tags."""
    capabilities: list[Capability]
    """What it can do."""
    options: dict[str, Any]
    """The options that are set, with the values of variables hidden."""
    usage: Usage | None = None
    """What it uses now. Only [`Sandbox::inspect`] asks, and only a running sandbox answers."""
    warnings: list[str] = []
    """Protections that it lacks, and why its engine stopped it. Only [`Sandbox::inspect`] gives them."""
    network_failures: list[str] = []
    """Why its latest connections failed. Only [`Sandbox::inspect`] gives them."""
    holds_changes: bool | None
    """Whether it holds changes back that removing it would lose."""
    ports: list[PublishedPort] | None
    """Its published ports."""
    running: list[ProcessInfo] | None
    """Its processes that have not ended."""
    waiting_hosts: list[WaitingHost]
    """Those that wait for an answer under `ask`."""


class SessionStatus(Model):
    """How a session stands. What only its checkout can tell is missing while its sandbox is stopped."""

    name: str
    """Its name."""
    repository: str
    """Its repository's address."""
    branch: str
    """Its branch."""
    state: SandboxState
    """Whether its sandbox is running."""
    retired: bool
    """Whether it has been retired since it was last started."""
    setup: SetupState
    """How its set-up stands."""
    checked_out: str | None
    """The branch that is checked out, which a program may have changed."""
    commit: str | None
    """The tip of its branch."""
    ahead: Annotated[int | None, Field(ge=0)]
    """
    Its commits that are not on the remote's copy of the branch or, until there is one, on what
    the branch started from.
    """
    behind: Annotated[int | None, Field(ge=0)]
    """The commits there that it lacks, as of the last start, fetch or sync."""
    dirty: list[str] | None
    """The files that differ from the last commit, and the new ones that Git does not ignore."""


class SyncedChanges(Model):
    """What [`Changes::sync`] did."""

    received: list[Change]
    """What the host had changed since the sandbox's last base."""
    marked: list[str]
    """The sandbox's files that were left in conflict, for its agent to resolve."""


class TenantInfo(Model):
    name: str
    quota: Quota
    used: Quota
    totals: Totals
    """Of all its sandboxes, even those that have been removed."""


class Undone(Model):
    """What [`Undo::run`] did."""

    at_ms: Annotated[int, Field(ge=0)]
    """When the start, apply or undo was that it went back on, in milliseconds since 1970."""
    restored: list[Change]
    """What it did to the host's files."""
    moved: list[GitRef]
    """The branches that it moved back after an apply."""
    missing: list[str]
    """The ignored folders and large ignored files that have gone, and that it has no copy of."""
    kept: list[str]
    """What it left, since that was moved here from where it has no copy of."""
    earlier: Annotated[int, Field(ge=0)]
    """How many earlier starts or applies there are to go back to."""


class WorkerStatus(Model):
    """An execution of a worker."""

    id: str
    """Its id, which is also that of its process."""
    command: list[str]
    """Its program and arguments."""
    state: State
    """Where it is in its life, or why it ended."""
    exit_code: int | None
    """Its exit code, if it exited."""
    signal: str | None
    """The signal that ended it, such as `SIGSEGV`."""
    limit: Limit | None
    """The limit that ended it."""
    duration_ms: Annotated[int, Field(ge=0)]
    """How long it ran, or has run."""
    cpu_ms: Annotated[int, Field(ge=0)]
    """CPU time used by it and the children that it waited for."""
    peak_memory_bytes: Annotated[int, Field(ge=0)]
    """The largest resident size among those processes."""
    denied_hosts: list[str]
    """Hosts that the sandbox was refused while it ran."""
    refused_ports: list[RefusedPort] = []
    """Ports of the sandbox's own loopback that refused a connection while it ran, if it failed."""
    hints: list[str] = []
    """Where the sandbox is why a command failed: each cause, with its fix."""
    phase: Phase | None
    """The phase that its deploy is in, or has failed in."""
    failure: Error | None
    """Why its deploy failed."""
    release: str
    """The id of its files, which is the same wherever they are the same."""
    folder: str | None
    """Its working folder, inside the sandbox."""
    restarts: Annotated[int, Field(ge=0)]
    """How often the sandbox has started it again."""
    deployed_at_ms: Annotated[int, Field(ge=0)]
    """When it was deployed, in milliseconds since 1970."""
    uploaded: Uploaded
    """What its deploy had to send."""


class Applied(Model):
    """What [`Changes::apply`] did."""

    applied: list[Change]
    """What is on the host now."""
    kept: list[Change]
    """What it passed over, since the host's commits prevail there. The sandbox holds it no longer."""
    left: list[Change]
    """What the sandbox still holds."""
    fetched: list[GitRef]
    """The host's refs that keep the sandbox's commits."""
    merged: list[GitRef]
    """The host's branches that were fast-forwarded or merged."""
    marked: list[str]
    """The files that were written with conflict markers."""


class CellLineError(Model):
    """Its end is unknown. This comes last."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class CodeEventError(Model):
    """It could not be run. This comes last."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


class CommandEventError(Model):
    """It could not be started, or its end is unknown. This comes last."""

    type: Literal["error"]
    error: Error
    """What went wrong, with its cause and, where there is one, its fix."""


LeaseEvent = TypeAliasType("LeaseEvent", Annotated[LeaseEventError, Field(discriminator="type")])


LogEvent = TypeAliasType(
    "LogEvent",
    Annotated[LogEventOutput | LogEventEnded | LogEventError, Field(discriminator="type")],
)
"""A piece of a process's log."""


SandboxEvent = TypeAliasType(
    "SandboxEvent",
    Annotated[
        SandboxEventStarted
        | SandboxEventStopped
        | SandboxEventPaused
        | SandboxEventResumed
        | SandboxEventRemoved
        | SandboxEventCommand
        | SandboxEventExit
        | SandboxEventTool
        | SandboxEventConnection
        | SandboxEventConnectionFailed
        | SandboxEventDenied
        | SandboxEventAsked
        | SandboxEventHostsAllowed
        | SandboxEventHostsDenied
        | SandboxEventApplied
        | SandboxEventDiscarded
        | SandboxEventSynced
        | SandboxEventUndone
        | SandboxEventCheckpointed
        | SandboxEventRestored
        | SandboxEventGap,
        Field(discriminator="kind"),
    ],
)
"""One entry in a sandbox's record."""


CellLine = TypeAliasType(
    "CellLine",
    Annotated[
        CellLineStdout
        | CellLineStderr
        | CellLineResult
        | CellLineException
        | CellLineEnded
        | CellLineError,
        Field(discriminator="type"),
    ],
)
"""What a cell did."""


CodeEvent = TypeAliasType(
    "CodeEvent",
    Annotated[
        CodeEventLog | CodeEventCall | CodeEventEnded | CodeEventError,
        Field(discriminator="type"),
    ],
)
"""What a program did."""


CommandEvent = TypeAliasType(
    "CommandEvent",
    Annotated[
        CommandEventStarted | CommandEventOutput | CommandEventEnded | CommandEventError,
        Field(discriminator="type"),
    ],
)
"""What a command did."""


class EventLineEvent(Model):
    type: Literal["event"]
    event: SandboxEvent


EventLine = TypeAliasType(
    "EventLine",
    Annotated[EventLineEvent | EventLineEnded | EventLineError, Field(discriminator="type")],
)
"""A line of a sandbox's record."""
