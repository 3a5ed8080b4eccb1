# Written by generate.py. Change what it reads, and run it again.

from collections.abc import Mapping, Sequence
from typing import Literal, Required, TypeAlias, TypedDict

from belljar_sdk._route import StrPath


class ListSandboxesParams(TypedDict, total=False):
    label: str
    """Only those with this label: `KEY` or `KEY=VALUE`."""
    after: str
    """Only those whose names come after this one: the last of the page before."""
    limit: int
    """At most this many."""


class PublishPortParams(TypedDict, total=False):
    listen: str | None
    """`ADDR:PORT`; by default, a free port on the host's loopback."""


class GetEventsParams(TypedDict, total=False):
    after: str
    """Only those after the event that had this cursor."""
    follow: bool
    """Go on with new ones, for as long as there can be any."""
    only_new: bool
    """Follow from now on, and leave out what is recorded already."""
    denied: bool
    """Only denials, and the connections that wait for the user."""


class GetAllEventsParams(TypedDict, total=False):
    after: str
    """Only those after the event that had this cursor."""
    follow: bool
    """Go on with new ones, for as long as there can be any."""
    only_new: bool
    """Follow from now on, and leave out what is recorded already."""
    denied: bool
    """Only denials, and the connections that wait for the user."""


class SyncChangesParams(TypedDict, total=False):
    markers: bool
    """Write conflict markers into the sandbox's files, rather than refuse."""


class UndoChangesParams(TypedDict, total=False):
    skip: int
    """Pass over so many of the latest starts or applies."""
    redo: bool
    """Take back an undo instead."""
    force: bool
    """Overwrite edits that conflict with taking an apply back."""
    dry_run: bool
    """Only tell what would be put back."""


class ListCheckpointsParams(TypedDict, total=False):
    offset: int
    """Leave out this many at the start."""
    limit: int
    """At most this many."""


class FetchSessionParams(TypedDict, total=False):
    token: str | None
    """A token for the repository's host. It is not stored, and never enters the sandbox."""
    token_env: str | None
    """
    The server's variable that holds such a token. A session remembers the one that it was
    started with.
    """


class SyncSessionParams(TypedDict, total=False):
    with_base: bool
    """Merge the base's new commits too."""
    token: str | None
    """A token for the repository's host. It is not stored, and never enters the sandbox."""
    token_env: str | None
    """
    The server's variable that holds such a token. A session remembers the one that it was
    started with.
    """


class PushSessionParams(TypedDict, total=False):
    token: str | None
    """A token for the repository's host. It is not stored, and never enters the sandbox."""
    token_env: str | None
    """
    The server's variable that holds such a token. A session remembers the one that it was
    started with.
    """


class OpenPullRequestParams(TypedDict, total=False):
    body: str | None
    draft: bool
    token: str | None
    """A token for the repository's host. It is not stored, and never enters the sandbox."""
    token_env: str | None
    """
    The server's variable that holds such a token. A session remembers the one that it was
    started with.
    """


class RetireSessionParams(TypedDict, total=False):
    delete: bool
    """Remove the sandbox."""


class Author(TypedDict, total=False):
    """Who commits."""

    name: Required[str]
    email: Required[str]


Capability: TypeAlias = Literal[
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
"""Something that a provider can do or enforce."""


Engine: TypeAlias = Literal["quickjs", "node"]
"""What runs a program."""


Language: TypeAlias = Literal["python", "javascript"]
"""What a context's cells are written in."""


class PathMapping1(TypedDict, total=False):
    """A host path and where it is inside: `PATH`, `PATH:INSIDE` or the two apart."""

    host: Required[str]
    inside: Required[str]


Network: TypeAlias = Literal["off", "host"]
"""What a sandbox's programs can connect to."""


Provider: TypeAlias = Literal["native", "local", "files", "docker", "ssh", "kubernetes", "command"]
"""What a sandbox runs on."""


Restart: TypeAlias = Literal["never", "on-failure", "always"]
"""When the sandbox starts a program again after it has ended by itself."""


Size: TypeAlias = int | str
"""Bytes, or text such as `512M` or `1.5G`. Every unit is binary."""


Stream: TypeAlias = Literal["stdout", "stderr"]
"""One of a process's outputs."""


class TerminalSize(TypedDict, total=False):
    rows: Required[int]
    columns: Required[int]


Time: TypeAlias = float | str
"""Seconds, or text such as `500ms` or `1h30m`."""


class ExecParams(TypedDict, total=False):
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""
    output_limit: Size | None
    """How much of each stream is kept; 1 MiB by default."""


class OpenExecSocketParams(TypedDict, total=False):
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""
    stdin: bool
    """Keeps its stdin open."""


class StreamExecParams(TypedDict, total=False):
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""


class SpawnProcessParams(TypedDict, total=False):
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""
    stdin: bool
    """Keeps its stdin open."""
    autostart: bool
    """Starts it again, under a new id, whenever the sandbox starts. It lets the sandbox idle."""


class GetLogsParams(TypedDict, total=False):
    stream: Stream
    """Only this one; both by default."""
    stdout_offset: int
    """Start this many bytes into stdout."""
    stderr_offset: int
    """Start this many bytes into stderr."""
    tail: int
    """Start no earlier than this many lines before each stream's end."""
    follow: bool
    """Go on until the process ends."""


class WaitForProcessParams(TypedDict, total=False):
    timeout: Time | None
    """Give up after this long, leaving the process as it is."""
    for_text: str | None
    """Wait only until its output matches this regular expression."""
    for_port: int | None
    """Wait only until this port inside accepts a connection."""


class CreatePreviewParams(TypedDict, total=False):
    expires_in: Time | None
    """How long the link works; an hour by default."""
    public: bool | None
    """Whether anyone who knows the origin may visit. Without this, it stays as it is: at first, private."""


class ListChangesParams(TypedDict, total=False):
    path: Sequence[StrPath]
    """Only these, with what is in them. Repeat it for each."""
    from_: str
    """Compare the sandbox with this checkpoint."""
    all: bool
    """Show `.git` and ignored paths in full."""
    stat: bool
    """Count each file's insertions and deletions."""


class GetPatchParams(TypedDict, total=False):
    path: Sequence[StrPath]
    """Only these, with what is in them. Repeat it for each."""
    from_: str
    """Compare the sandbox with this checkpoint."""
    all: bool
    """Show `.git` and ignored paths in full."""


class ListHunksParams(TypedDict, total=False):
    path: Sequence[StrPath]
    """Only these, with what is in them. Repeat it for each."""
    from_: str
    """Compare the sandbox with this checkpoint."""


class GetDigestParams(TypedDict, total=False):
    path: Sequence[StrPath]
    """Only these, with what is in them. Repeat it for each."""


class ApplyChangesParams(TypedDict, total=False):
    paths: Sequence[StrPath] | None
    """Only these, with what is in them."""
    hunks: Sequence[str] | None
    """Only the hunks that have these ids. `paths` then says only what `expect` covers."""
    all: bool
    """Merge its commits, and take ignored paths too."""
    force: bool
    """Overwrite the host's side of a conflict."""
    markers: bool
    """Write conflict markers into text files whose edits cannot be merged."""
    expect: str | None
    """Answer `CONFLICT`, and write nothing, unless the changes still have this digest."""
    dry_run: bool
    """Only tell what would be applied."""


class DiscardChangesParams(TypedDict, total=False):
    paths: Sequence[StrPath] | None
    """Only these, with what is in them."""
    hunks: Sequence[str] | None
    """Only the hunks that have these ids. `paths` then says only what `expect` covers."""
    expect: str | None
    """Answer `CONFLICT`, and drop nothing, unless the changes still have this digest."""


class WaitForWorkerParams(TypedDict, total=False):
    timeout: Time | None
    """Give up after this long, leaving the worker as it is."""


class OpenCodeSocketParams(TypedDict, total=False):
    engine: Engine | None
    timeout: Time | None
    """End it and cancel its calls after this long."""
    program_memory: Size | None
    """The most memory for it."""
    source_limit: Size | None
    """The largest program."""
    console_limit: Size | None
    """How much of its logs is kept."""
    value_limit: Size | None
    """The largest argument or result, as JSON."""
    concurrent_calls: int | None
    """The most calls at once; the rest wait."""
    sandbox_tools: bool
    """Whether the program has the sandbox's tools too."""


class RunCellParams(TypedDict, total=False):
    language: Language | None
    """That of the context or, without one, Python."""
    context: str | None
    """The context's id. By default it is the language's own, which is made when first used."""
    env: Mapping[str, str]
    """More variables, for this cell alone."""
    timeout: Time | None
    """Interrupt it after this long, which includes its wait for earlier cells."""


class StreamCellParams(TypedDict, total=False):
    language: Language | None
    """That of the context or, without one, Python."""
    context: str | None
    """The context's id. By default it is the language's own, which is made when first used."""
    env: Mapping[str, str]
    """More variables, for this cell alone."""
    timeout: Time | None
    """Interrupt it after this long, which includes its wait for earlier cells."""


class CreateContextParams(TypedDict, total=False):
    id: str | None
    """A random one by default. `python` and `javascript` are those of the default contexts."""
    language: Language | None
    """Python by default."""
    cwd: StrPath | None
    """The folder that its kernel starts in, relative to the workspace."""
    env: Mapping[str, str]
    """More variables, for all of its cells."""


class CreateTokenParams(TypedDict, total=False):
    expires_in: Time | None
    """Without this, it lasts until it is revoked."""
    read_only: bool
    """It can look, but not run or change anything."""
    sandboxes: Sequence[str]
    """The only sandboxes that it can use. If there are none, it can use all."""


PathMapping: TypeAlias = StrPath | PathMapping1
"""A host path and where it is inside: `PATH`, `PATH:INSIDE` or the two apart."""


class SandboxOptions(TypedDict, total=False):
    """The sandbox options of `belljar create`. Host paths are the server's. A variable whose value is null gets the server's."""

    provider: Provider | None
    """What isolates the sandbox [default: native]"""
    without: Sequence[Capability]
    """Withhold a capability: exec, processes, pty, ports or checkpoints"""
    workspace: StrPath | None
    """A host folder to work in. Without one the workspace is private."""
    no_workspace: bool | None
    """Work in an empty private folder, /workspace"""
    overlay: bool | None
    """Hold changes to the workspace back until `belljar apply`"""
    undo: bool | None
    """Take a snapshot at each start, for `belljar undo` [default: if named, in a Git repository]"""
    read_only: bool | None
    """Refuse changes to the workspace"""
    read: Sequence[PathMapping]
    """One more host path to read"""
    write: Sequence[PathMapping]
    """One more host path to read and write"""
    copy: Sequence[PathMapping]
    """A host path of which the sandbox gets a private copy"""
    hide: Sequence[str]
    """Workspace paths that can be neither read nor changed, as in .gitignore"""
    env: Mapping[str, str | None]
    """An environment variable; without a value, your own"""
    env_file: Sequence[StrPath]
    """A file of environment variables"""
    network: Network | None
    """No network, or the host's [default: off]"""
    allow_host: Sequence[str]
    """A host that programs may connect to; *.example.com matches subdomains, and 'GET example.com/a/*' only such requests [default port: 80 and 443]"""
    ask: bool | None
    """Hold a connection to any other host until `belljar allow` or `belljar deny`"""
    ask_timeout: Time | None
    """How long --ask holds a connection [default: 1m]"""
    quiet_host: Sequence[str]
    """A host whose denials are recorded, but not announced or asked about"""
    secret: Sequence[str]
    """Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder"""
    ca_file: Sequence[StrPath]
    """One more certificate authority to trust"""
    allow_nesting: bool | None
    """Let programs make user namespaces, as a browser does for its own sandbox"""
    memory: Size | None
    """The most memory for the whole sandbox"""
    cpus: float | None
    """The most processors' worth of time for the whole sandbox"""
    pids: int | None
    """The most processes and threads for the whole sandbox"""
    disk: Size | None
    """The most that the sandbox stores, in its own folders and in the host's"""
    idle_timeout: Time | None
    """Stop when nothing has run or connected for this long"""
    idle_by_requests: bool | None
    """For --idle-timeout, a background process that nobody connects to counts as idle"""
    delete_after: Time | None
    """Have `prune` and `serve` remove it once it has been stopped this long, unless work would be lost"""
    ttl: Time | None
    """Stop this long after each start, whatever runs"""
    log_size: Size | None
    """How much of each stream a background process's log keeps [default: 64M]"""
    total_log_size: Size | None
    """How much all logs keep together [default: 1G]"""
    finished_processes: int | None
    """How many finished processes are remembered [default: 1000]"""
    label: Mapping[str, str | None]
    """A tag to find the sandbox by"""
    image: str | None
    """An OCI image to run, in place of the host's system"""
    devcontainer: str | None
    """Take the image, variables and set-up commands from the workspace's devcontainer.json"""
    user: str | None
    """The image's user to run as, by name or number [default: its USER, else root]; without an image, a new one who works in /home/USER"""
    workdir: StrPath | None
    """The image's folder that is the workspace under --no-workspace [default: its WORKDIR]"""
    runtime: str | None
    """The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata"""
    host: str | None
    """The destination for ssh, or the Docker daemon's address [default for docker: as `docker`]"""
    via: str | None
    """For the command provider: shell text whose stdin and stdout reach `belljar guest`"""
    guest_binary: str | None
    """The build of Belljar to send to an ssh host or a container [default: this one]"""
    guest_image: str | None
    """The image from which a pod gets Belljar"""
    kubeconfig: Sequence[str]
    """A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]"""
    context: str | None
    """The kubeconfig context [default: the current one]"""
    namespace: str | None
    """The Kubernetes namespace [default: the context's]"""
    volume_size: Size | None
    """The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]"""
    start_timeout: Time | None
    """How long a pod may take to start [default: 10m, or 1m if no node has or makes room]"""
    pod_template: str | None
    """A pod in YAML or JSON, to which Belljar adds its own settings"""
    trust_network_policy: bool | None
    """The cluster's network plugin enforces NetworkPolicy"""


class CreateSandboxParams(TypedDict, total=False):
    provider: Provider | None
    """What isolates the sandbox [default: native]"""
    without: Sequence[Capability]
    """Withhold a capability: exec, processes, pty, ports or checkpoints"""
    workspace: StrPath | None
    """A host folder to work in. Without one the workspace is private."""
    no_workspace: bool | None
    """Work in an empty private folder, /workspace"""
    overlay: bool | None
    """Hold changes to the workspace back until `belljar apply`"""
    undo: bool | None
    """Take a snapshot at each start, for `belljar undo` [default: if named, in a Git repository]"""
    read_only: bool | None
    """Refuse changes to the workspace"""
    read: Sequence[PathMapping]
    """One more host path to read"""
    write: Sequence[PathMapping]
    """One more host path to read and write"""
    copy: Sequence[PathMapping]
    """A host path of which the sandbox gets a private copy"""
    hide: Sequence[str]
    """Workspace paths that can be neither read nor changed, as in .gitignore"""
    env: Mapping[str, str | None]
    """An environment variable; without a value, your own"""
    env_file: Sequence[StrPath]
    """A file of environment variables"""
    network: Network | None
    """No network, or the host's [default: off]"""
    allow_host: Sequence[str]
    """A host that programs may connect to; *.example.com matches subdomains, and 'GET example.com/a/*' only such requests [default port: 80 and 443]"""
    ask: bool | None
    """Hold a connection to any other host until `belljar allow` or `belljar deny`"""
    ask_timeout: Time | None
    """How long --ask holds a connection [default: 1m]"""
    quiet_host: Sequence[str]
    """A host whose denials are recorded, but not announced or asked about"""
    secret: Sequence[str]
    """Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder"""
    ca_file: Sequence[StrPath]
    """One more certificate authority to trust"""
    allow_nesting: bool | None
    """Let programs make user namespaces, as a browser does for its own sandbox"""
    memory: Size | None
    """The most memory for the whole sandbox"""
    cpus: float | None
    """The most processors' worth of time for the whole sandbox"""
    pids: int | None
    """The most processes and threads for the whole sandbox"""
    disk: Size | None
    """The most that the sandbox stores, in its own folders and in the host's"""
    idle_timeout: Time | None
    """Stop when nothing has run or connected for this long"""
    idle_by_requests: bool | None
    """For --idle-timeout, a background process that nobody connects to counts as idle"""
    delete_after: Time | None
    """Have `prune` and `serve` remove it once it has been stopped this long, unless work would be lost"""
    ttl: Time | None
    """Stop this long after each start, whatever runs"""
    log_size: Size | None
    """How much of each stream a background process's log keeps [default: 64M]"""
    total_log_size: Size | None
    """How much all logs keep together [default: 1G]"""
    finished_processes: int | None
    """How many finished processes are remembered [default: 1000]"""
    label: Mapping[str, str | None]
    """A tag to find the sandbox by"""
    image: str | None
    """An OCI image to run, in place of the host's system"""
    devcontainer: str | None
    """Take the image, variables and set-up commands from the workspace's devcontainer.json"""
    user: str | None
    """The image's user to run as, by name or number [default: its USER, else root]; without an image, a new one who works in /home/USER"""
    workdir: StrPath | None
    """The image's folder that is the workspace under --no-workspace [default: its WORKDIR]"""
    runtime: str | None
    """The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata"""
    host: str | None
    """The destination for ssh, or the Docker daemon's address [default for docker: as `docker`]"""
    via: str | None
    """For the command provider: shell text whose stdin and stdout reach `belljar guest`"""
    guest_binary: str | None
    """The build of Belljar to send to an ssh host or a container [default: this one]"""
    guest_image: str | None
    """The image from which a pod gets Belljar"""
    kubeconfig: Sequence[str]
    """A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]"""
    context: str | None
    """The kubeconfig context [default: the current one]"""
    namespace: str | None
    """The Kubernetes namespace [default: the context's]"""
    volume_size: Size | None
    """The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]"""
    start_timeout: Time | None
    """How long a pod may take to start [default: 10m, or 1m if no node has or makes room]"""
    pod_template: str | None
    """A pod in YAML or JSON, to which Belljar adds its own settings"""
    trust_network_policy: bool | None
    """The cluster's network plugin enforces NetworkPolicy"""
    from_: str | None
    """The checkpoint whose workspace and home folder it starts with."""
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""


class GetOrCreateSandboxParams(TypedDict, total=False):
    provider: Provider | None
    """What isolates the sandbox [default: native]"""
    without: Sequence[Capability]
    """Withhold a capability: exec, processes, pty, ports or checkpoints"""
    workspace: StrPath | None
    """A host folder to work in. Without one the workspace is private."""
    no_workspace: bool | None
    """Work in an empty private folder, /workspace"""
    overlay: bool | None
    """Hold changes to the workspace back until `belljar apply`"""
    undo: bool | None
    """Take a snapshot at each start, for `belljar undo` [default: if named, in a Git repository]"""
    read_only: bool | None
    """Refuse changes to the workspace"""
    read: Sequence[PathMapping]
    """One more host path to read"""
    write: Sequence[PathMapping]
    """One more host path to read and write"""
    copy: Sequence[PathMapping]
    """A host path of which the sandbox gets a private copy"""
    hide: Sequence[str]
    """Workspace paths that can be neither read nor changed, as in .gitignore"""
    env: Mapping[str, str | None]
    """An environment variable; without a value, your own"""
    env_file: Sequence[StrPath]
    """A file of environment variables"""
    network: Network | None
    """No network, or the host's [default: off]"""
    allow_host: Sequence[str]
    """A host that programs may connect to; *.example.com matches subdomains, and 'GET example.com/a/*' only such requests [default port: 80 and 443]"""
    ask: bool | None
    """Hold a connection to any other host until `belljar allow` or `belljar deny`"""
    ask_timeout: Time | None
    """How long --ask holds a connection [default: 1m]"""
    quiet_host: Sequence[str]
    """A host whose denials are recorded, but not announced or asked about"""
    secret: Sequence[str]
    """Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder"""
    ca_file: Sequence[StrPath]
    """One more certificate authority to trust"""
    allow_nesting: bool | None
    """Let programs make user namespaces, as a browser does for its own sandbox"""
    memory: Size | None
    """The most memory for the whole sandbox"""
    cpus: float | None
    """The most processors' worth of time for the whole sandbox"""
    pids: int | None
    """The most processes and threads for the whole sandbox"""
    disk: Size | None
    """The most that the sandbox stores, in its own folders and in the host's"""
    idle_timeout: Time | None
    """Stop when nothing has run or connected for this long"""
    idle_by_requests: bool | None
    """For --idle-timeout, a background process that nobody connects to counts as idle"""
    delete_after: Time | None
    """Have `prune` and `serve` remove it once it has been stopped this long, unless work would be lost"""
    ttl: Time | None
    """Stop this long after each start, whatever runs"""
    log_size: Size | None
    """How much of each stream a background process's log keeps [default: 64M]"""
    total_log_size: Size | None
    """How much all logs keep together [default: 1G]"""
    finished_processes: int | None
    """How many finished processes are remembered [default: 1000]"""
    label: Mapping[str, str | None]
    """A tag to find the sandbox by"""
    image: str | None
    """An OCI image to run, in place of the host's system"""
    devcontainer: str | None
    """Take the image, variables and set-up commands from the workspace's devcontainer.json"""
    user: str | None
    """The image's user to run as, by name or number [default: its USER, else root]; without an image, a new one who works in /home/USER"""
    workdir: StrPath | None
    """The image's folder that is the workspace under --no-workspace [default: its WORKDIR]"""
    runtime: str | None
    """The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata"""
    host: str | None
    """The destination for ssh, or the Docker daemon's address [default for docker: as `docker`]"""
    via: str | None
    """For the command provider: shell text whose stdin and stdout reach `belljar guest`"""
    guest_binary: str | None
    """The build of Belljar to send to an ssh host or a container [default: this one]"""
    guest_image: str | None
    """The image from which a pod gets Belljar"""
    kubeconfig: Sequence[str]
    """A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]"""
    context: str | None
    """The kubeconfig context [default: the current one]"""
    namespace: str | None
    """The Kubernetes namespace [default: the context's]"""
    volume_size: Size | None
    """The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]"""
    start_timeout: Time | None
    """How long a pod may take to start [default: 10m, or 1m if no node has or makes room]"""
    pod_template: str | None
    """A pod in YAML or JSON, to which Belljar adds its own settings"""
    trust_network_policy: bool | None
    """The cluster's network plugin enforces NetworkPolicy"""
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""


class UpdateSandboxParams(TypedDict, total=False):
    provider: Provider | None
    """What isolates the sandbox [default: native]"""
    without: Sequence[Capability]
    """Withhold a capability: exec, processes, pty, ports or checkpoints"""
    workspace: StrPath | None
    """A host folder to work in. Without one the workspace is private."""
    no_workspace: bool | None
    """Work in an empty private folder, /workspace"""
    overlay: bool | None
    """Hold changes to the workspace back until `belljar apply`"""
    undo: bool | None
    """Take a snapshot at each start, for `belljar undo` [default: if named, in a Git repository]"""
    read_only: bool | None
    """Refuse changes to the workspace"""
    read: Sequence[PathMapping]
    """One more host path to read"""
    write: Sequence[PathMapping]
    """One more host path to read and write"""
    copy: Sequence[PathMapping]
    """A host path of which the sandbox gets a private copy"""
    hide: Sequence[str]
    """Workspace paths that can be neither read nor changed, as in .gitignore"""
    env: Mapping[str, str | None]
    """An environment variable; without a value, your own"""
    env_file: Sequence[StrPath]
    """A file of environment variables"""
    network: Network | None
    """No network, or the host's [default: off]"""
    allow_host: Sequence[str]
    """A host that programs may connect to; *.example.com matches subdomains, and 'GET example.com/a/*' only such requests [default port: 80 and 443]"""
    ask: bool | None
    """Hold a connection to any other host until `belljar allow` or `belljar deny`"""
    ask_timeout: Time | None
    """How long --ask holds a connection [default: 1m]"""
    quiet_host: Sequence[str]
    """A host whose denials are recorded, but not announced or asked about"""
    secret: Sequence[str]
    """Your variable NAME, or a file's text, for HTTPS requests to HOST; inside it is a placeholder"""
    ca_file: Sequence[StrPath]
    """One more certificate authority to trust"""
    allow_nesting: bool | None
    """Let programs make user namespaces, as a browser does for its own sandbox"""
    memory: Size | None
    """The most memory for the whole sandbox"""
    cpus: float | None
    """The most processors' worth of time for the whole sandbox"""
    pids: int | None
    """The most processes and threads for the whole sandbox"""
    disk: Size | None
    """The most that the sandbox stores, in its own folders and in the host's"""
    idle_timeout: Time | None
    """Stop when nothing has run or connected for this long"""
    idle_by_requests: bool | None
    """For --idle-timeout, a background process that nobody connects to counts as idle"""
    delete_after: Time | None
    """Have `prune` and `serve` remove it once it has been stopped this long, unless work would be lost"""
    ttl: Time | None
    """Stop this long after each start, whatever runs"""
    log_size: Size | None
    """How much of each stream a background process's log keeps [default: 64M]"""
    total_log_size: Size | None
    """How much all logs keep together [default: 1G]"""
    finished_processes: int | None
    """How many finished processes are remembered [default: 1000]"""
    label: Mapping[str, str | None]
    """A tag to find the sandbox by"""
    image: str | None
    """An OCI image to run, in place of the host's system"""
    devcontainer: str | None
    """Take the image, variables and set-up commands from the workspace's devcontainer.json"""
    user: str | None
    """The image's user to run as, by name or number [default: its USER, else root]; without an image, a new one who works in /home/USER"""
    workdir: StrPath | None
    """The image's folder that is the workspace under --no-workspace [default: its WORKDIR]"""
    runtime: str | None
    """The Docker runtime or the Kubernetes RuntimeClass, for gVisor or Kata"""
    host: str | None
    """The destination for ssh, or the Docker daemon's address [default for docker: as `docker`]"""
    via: str | None
    """For the command provider: shell text whose stdin and stdout reach `belljar guest`"""
    guest_binary: str | None
    """The build of Belljar to send to an ssh host or a container [default: this one]"""
    guest_image: str | None
    """The image from which a pod gets Belljar"""
    kubeconfig: Sequence[str]
    """A kubeconfig file [default: KUBECONFIG, else ~/.kube/config]"""
    context: str | None
    """The kubeconfig context [default: the current one]"""
    namespace: str | None
    """The Kubernetes namespace [default: the context's]"""
    volume_size: Size | None
    """The size of a pod's volume claim, or 0 for none [default: 10G, and 0 if temporary]"""
    start_timeout: Time | None
    """How long a pod may take to start [default: 10m, or 1m if no node has or makes room]"""
    pod_template: str | None
    """A pod in YAML or JSON, to which Belljar adds its own settings"""
    trust_network_policy: bool | None
    """The cluster's network plugin enforces NetworkPolicy"""
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""
    deny_host: Sequence[str]
    """Hosts to take off the allowed ones, with their secrets."""
    unmount: str | None
    """A path inside whose `read` or `write` mapping is to go, from the next start."""


class StartSessionParams(TypedDict, total=False):
    branch: str | None
    """The branch to work on and to push; `belljar/NAME` by default."""
    base: str | None
    """The branch, tag or commit that a new branch starts from."""
    pr: int | None
    """Start at this pull request's head."""
    token: str | None
    """A token for the repository's host. It is not stored, and never enters the sandbox."""
    token_env: str | None
    """
    The server's variable that holds such a token. A session remembers the one that it was
    started with.
    """
    author: Author | None
    allow_submodule: Sequence[str]
    """Also fetch submodules from these addresses."""
    setup: str | None
    """Shell text that prepares the checkout."""
    setup_input: Sequence[str]
    """Files that set-up depends on, beside lock files, as in .gitignore."""
    setup_allow_host: Sequence[str]
    """Hosts that set-up alone may reach."""
    setup_timeout: Time | None
    fresh: bool
    """Check out and set up from nothing, without a warm base."""
    teardown: str | None
    """Shell text to run at retirement."""
    teardown_timeout: Time | None
    github_api: str | None
    """The base URL of GitHub's REST API."""
    depth: int | None
    """Fetch only this many commits of each branch's history."""
    transfer_limit: Size | None
    """The largest pack that may come out of the sandbox."""
    options: SandboxOptions
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""


class DeployAppParams(TypedDict, total=False):
    upload: str | None
    """The id of the upload to deploy."""
    folder: StrPath | None
    """A folder on the server's host to deploy instead."""
    install: str | None
    """
    Shell text that installs its dependencies, or empty text for none. By default its manifests
    decide.
    """
    install_allow_host: Sequence[str]
    """Hosts that may be reached while the install runs."""
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""
    health: str | None
    """A path that must answer with 2xx or 3xx. By default the port need only accept."""
    health_timeout: Time | None
    """How long it has to become healthy."""
    drain_timeout: Time | None
    """How long the old release has to finish its requests."""
    port: int | None
    """The port that it listens on, if it does not read `PORT`."""
    listen: str | None
    """`ADDR:PORT` of its URL; by default, a free port on the host's loopback."""
    options: SandboxOptions
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""


class DeployWorkerParams(TypedDict, total=False):
    upload: str | None
    """The id of the upload to deploy."""
    folder: StrPath | None
    """A folder on the server's host to deploy instead."""
    install: str | None
    """
    Shell text that installs its dependencies, or empty text for none. By default its manifests
    decide.
    """
    install_allow_host: Sequence[str]
    """Hosts that may be reached while the install runs."""
    env: Mapping[str, str | None]
    """More variables. One whose value is null gets the server's."""
    terminal: TerminalSize | None
    """Give it a terminal. All that it prints is then stdout."""
    cwd: StrPath | None
    """The folder to run in, relative to the workspace"""
    timeout: Time | None
    """End the program and all that it started after this long"""
    grace: Time | None
    """The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]"""
    cpu_time: Time | None
    """The most CPU time for each process"""
    address_space: Size | None
    """The most address space for each process"""
    file_size: Size | None
    """The largest file that it may write"""
    open_files: int | None
    """The most open files for each process"""
    restart: Restart
    options: SandboxOptions
    secrets: Mapping[str, str]
    """Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder."""
