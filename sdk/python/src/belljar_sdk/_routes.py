# Written by generate.py. Change what it reads, and run it again.
from typing import Any

from . import models
from ._route import Route

GET_HEALTH: Route[models.ServerHealth] = Route("GET", "/healthz", models.ServerHealth)
GET_OPEN_API: Route[Any] = Route("GET", "/openapi.json", Any)
GET_METRICS: Route[bytes] = Route("GET", "/metrics", bytes)
LIST_SANDBOXES: Route[list[models.SandboxInfo]] = Route(
    "GET", "/v1/sandboxes", list[models.SandboxInfo], ["label", "after", "limit"]
)
CREATE_SANDBOX: Route[models.SandboxInfo] = Route("POST", "/v1/sandboxes", models.SandboxInfo)
GET_OR_CREATE_SANDBOX: Route[models.FoundSandbox] = Route(
    "PUT", "/v1/sandboxes/{name}", models.FoundSandbox
)
GET_SANDBOX: Route[models.SandboxInfo] = Route("GET", "/v1/sandboxes/{name}", models.SandboxInfo)
UPDATE_SANDBOX: Route[models.SandboxInfo] = Route(
    "PATCH", "/v1/sandboxes/{name}", models.SandboxInfo
)
REMOVE_SANDBOX: Route[None] = Route("DELETE", "/v1/sandboxes/{name}", None, ["force"])
START_SANDBOX: Route[models.SandboxInfo] = Route(
    "POST", "/v1/sandboxes/{name}/start", models.SandboxInfo
)
STOP_SANDBOX: Route[models.SandboxInfo] = Route(
    "POST", "/v1/sandboxes/{name}/stop", models.SandboxInfo
)
TAKE_NOTICES: Route[models.Notices] = Route("POST", "/v1/sandboxes/{name}/notices", models.Notices)
LEASE_SANDBOX: Route[models.LeaseEvent] = Route(
    "GET", "/v1/sandboxes/{name}/lease", models.LeaseEvent
)
PAUSE_SANDBOX: Route[models.SandboxInfo] = Route(
    "POST", "/v1/sandboxes/{name}/pause", models.SandboxInfo
)
RESUME_SANDBOX: Route[models.SandboxInfo] = Route(
    "POST", "/v1/sandboxes/{name}/resume", models.SandboxInfo
)
EXTEND_SANDBOX: Route[models.SandboxInfo] = Route(
    "POST", "/v1/sandboxes/{name}/extend", models.SandboxInfo
)
LIST_OVERVIEWS: Route[list[models.SandboxOverview]] = Route(
    "GET", "/v1/overview", list[models.SandboxOverview], ["after", "limit"]
)
EXEC: Route[models.Output] = Route("POST", "/v1/sandboxes/{name}/exec", models.Output)
OPEN_EXEC_SOCKET: Route[models.CommandEvent] = Route(
    "GET", "/v1/sandboxes/{name}/exec", models.CommandEvent
)
STREAM_EXEC: Route[models.CommandEvent] = Route(
    "POST", "/v1/sandboxes/{name}/exec/stream", models.CommandEvent
)
LIST_PROCESSES: Route[list[models.ProcessInfo]] = Route(
    "GET", "/v1/sandboxes/{name}/processes", list[models.ProcessInfo]
)
SPAWN_PROCESS: Route[models.ProcessInfo] = Route(
    "POST", "/v1/sandboxes/{name}/processes", models.ProcessInfo
)
GET_PROCESS: Route[models.ProcessInfo] = Route(
    "GET", "/v1/sandboxes/{name}/processes/{id}", models.ProcessInfo
)
GET_LOGS: Route[models.LogEvent] = Route(
    "GET",
    "/v1/sandboxes/{name}/processes/{id}/logs",
    models.LogEvent,
    ["stream", "stdout_offset", "stderr_offset", "tail", "follow", "encoding"],
)
WRITE_STDIN: Route[None] = Route(
    "POST", "/v1/sandboxes/{name}/processes/{id}/stdin", None, ["close"]
)
WAIT_FOR_PROCESS: Route[models.Outcome] = Route(
    "POST", "/v1/sandboxes/{name}/processes/{id}/wait", models.Outcome
)
KILL_PROCESS: Route[models.Outcome] = Route(
    "POST", "/v1/sandboxes/{name}/processes/{id}/kill", models.Outcome
)
SIGNAL_PROCESS: Route[None] = Route("POST", "/v1/sandboxes/{name}/processes/{id}/signal", None)
RESIZE_PROCESS: Route[None] = Route("POST", "/v1/sandboxes/{name}/processes/{id}/resize", None)
READ_FILE: Route[bytes] = Route("GET", "/v1/sandboxes/{name}/files", bytes, ["path", "offset"])
WRITE_FILE: Route[None] = Route(
    "PUT", "/v1/sandboxes/{name}/files", None, ["path", "mode", "create_new", "append"]
)
REMOVE_FILE: Route[None] = Route(
    "DELETE", "/v1/sandboxes/{name}/files", None, ["path", "recursive"]
)
STAT_FILE: Route[models.Metadata] = Route(
    "GET", "/v1/sandboxes/{name}/files/stat", models.Metadata, ["path", "follow"]
)
REAL_PATH: Route[models.RealPath] = Route(
    "GET", "/v1/sandboxes/{name}/files/real-path", models.RealPath, ["path"]
)
LIST_FILES: Route[list[models.Entry]] = Route(
    "GET", "/v1/sandboxes/{name}/files/list", list[models.Entry], ["path"]
)
MAKE_FOLDER: Route[None] = Route("POST", "/v1/sandboxes/{name}/files/mkdir", None)
RENAME_FILE: Route[None] = Route("POST", "/v1/sandboxes/{name}/files/rename", None)
COPY_FILE: Route[None] = Route("POST", "/v1/sandboxes/{name}/files/copy", None)
LIST_PORTS: Route[list[models.PublishedPort]] = Route(
    "GET", "/v1/sandboxes/{name}/ports", list[models.PublishedPort]
)
PUBLISH_PORT: Route[models.PublishedPort] = Route(
    "PUT", "/v1/sandboxes/{name}/ports/{port}", models.PublishedPort
)
CLOSE_PORT: Route[None] = Route("DELETE", "/v1/sandboxes/{name}/ports/{port}", None)
LIST_WAITING_HOSTS: Route[list[models.WaitingHost]] = Route(
    "GET", "/v1/sandboxes/{name}/hosts/waiting", list[models.WaitingHost]
)
ALLOW_HOSTS: Route[models.AllowedHosts] = Route(
    "POST", "/v1/sandboxes/{name}/hosts/allow", models.AllowedHosts
)
DENY_HOSTS: Route[None] = Route("POST", "/v1/sandboxes/{name}/hosts/deny", None)
GET_EVENTS: Route[models.EventLine] = Route(
    "GET",
    "/v1/sandboxes/{name}/events",
    models.EventLine,
    ["after", "follow", "only_new", "denied"],
)
GET_ALL_EVENTS: Route[models.EventLine] = Route(
    "GET", "/v1/events", models.EventLine, ["after", "follow", "only_new", "denied"]
)
CREATE_PREVIEW: Route[models.Preview] = Route(
    "POST", "/v1/sandboxes/{name}/previews", models.Preview
)
REMOVE_PREVIEW: Route[None] = Route("DELETE", "/v1/sandboxes/{name}/previews/{port}", None)
LIST_CHANGES: Route[list[models.Change]] = Route(
    "GET", "/v1/sandboxes/{name}/changes", list[models.Change], ["path", "from", "all", "stat"]
)
GET_PATCH: Route[bytes] = Route(
    "GET", "/v1/sandboxes/{name}/changes/patch", bytes, ["path", "from", "all"]
)
LIST_HUNKS: Route[models.HunkList] = Route(
    "GET", "/v1/sandboxes/{name}/changes/hunks", models.HunkList, ["path", "from"]
)
GET_CHANGED_FILE: Route[bytes] = Route(
    "GET", "/v1/sandboxes/{name}/changes/file", bytes, ["path", "side", "from"]
)
GET_DIGEST: Route[models.ChangesDigest] = Route(
    "GET", "/v1/sandboxes/{name}/changes/digest", models.ChangesDigest, ["path"]
)
APPLY_CHANGES: Route[models.Applied] = Route(
    "POST", "/v1/sandboxes/{name}/changes/apply", models.Applied
)
DISCARD_CHANGES: Route[None] = Route("POST", "/v1/sandboxes/{name}/changes/discard", None)
LIST_COMMITS: Route[list[models.Commit]] = Route(
    "GET", "/v1/sandboxes/{name}/changes/commits", list[models.Commit]
)
FETCH_COMMITS: Route[list[models.GitRef]] = Route(
    "POST", "/v1/sandboxes/{name}/changes/fetch", list[models.GitRef]
)
SYNC_CHANGES: Route[models.SyncedChanges] = Route(
    "POST", "/v1/sandboxes/{name}/changes/sync", models.SyncedChanges
)
UNDO_CHANGES: Route[models.Undone] = Route(
    "POST", "/v1/sandboxes/{name}/changes/undo", models.Undone
)
CREATE_CHECKPOINT: Route[models.CheckpointInfo] = Route(
    "POST", "/v1/sandboxes/{name}/checkpoints", models.CheckpointInfo
)
RESTORE_CHECKPOINT: Route[models.Restored] = Route(
    "POST", "/v1/sandboxes/{name}/restore", models.Restored
)
LIST_CHECKPOINTS: Route[list[models.CheckpointInfo]] = Route(
    "GET", "/v1/checkpoints", list[models.CheckpointInfo], ["offset", "limit"]
)
REMOVE_CHECKPOINT: Route[None] = Route("DELETE", "/v1/checkpoints/{checkpoint}", None)
REMOVE_CHECKPOINTS: Route[None] = Route("POST", "/v1/checkpoint-removals", None)
PULL_IMAGE: Route[models.ImageInfo] = Route("POST", "/v1/images", models.ImageInfo)
LIST_IMAGES: Route[list[models.ImageInfo]] = Route("GET", "/v1/images", list[models.ImageInfo])
GET_IMAGE: Route[models.ImageInfo] = Route("GET", "/v1/images/{image}", models.ImageInfo)
REMOVE_IMAGE: Route[None] = Route("DELETE", "/v1/images/{image}", None)
START_SESSION: Route[models.Started] = Route("PUT", "/v1/sandboxes/{name}/session", models.Started)
GET_SESSION: Route[models.SessionStatus] = Route(
    "GET", "/v1/sandboxes/{name}/session", models.SessionStatus
)
COMMIT_SESSION: Route[models.Committed] = Route(
    "POST", "/v1/sandboxes/{name}/session/commit", models.Committed
)
FETCH_SESSION: Route[models.SessionStatus] = Route(
    "POST", "/v1/sandboxes/{name}/session/fetch", models.SessionStatus
)
SYNC_SESSION: Route[models.Synced] = Route(
    "POST", "/v1/sandboxes/{name}/session/sync", models.Synced
)
PUSH_SESSION: Route[models.Pushed] = Route(
    "POST", "/v1/sandboxes/{name}/session/push", models.Pushed
)
OPEN_PULL_REQUEST: Route[models.PullRequest] = Route(
    "POST", "/v1/sandboxes/{name}/session/pr", models.PullRequest
)
RETIRE_SESSION: Route[models.Retired] = Route(
    "POST", "/v1/sandboxes/{name}/session/retire", models.Retired
)
UPLOAD: Route[models.Upload] = Route("POST", "/v1/uploads", models.Upload)
DEPLOY_APP: Route[models.AppStatus] = Route("PUT", "/v1/sandboxes/{name}/app", models.AppStatus)
GET_APP: Route[models.AppStatus] = Route("GET", "/v1/sandboxes/{name}/app", models.AppStatus)
ROLLBACK_APP: Route[models.AppStatus] = Route(
    "POST", "/v1/sandboxes/{name}/app/rollback", models.AppStatus
)
RESTART_APP: Route[models.AppStatus] = Route(
    "POST", "/v1/sandboxes/{name}/app/restart", models.AppStatus
)
STOP_APP: Route[models.AppStatus] = Route("POST", "/v1/sandboxes/{name}/app/stop", models.AppStatus)
LIST_WORKERS: Route[list[models.WorkerStatus]] = Route(
    "GET", "/v1/sandboxes/{name}/workers", list[models.WorkerStatus]
)
DEPLOY_WORKER: Route[models.WorkerStatus] = Route(
    "PUT", "/v1/sandboxes/{name}/workers/{id}", models.WorkerStatus
)
GET_WORKER: Route[models.WorkerStatus] = Route(
    "GET", "/v1/sandboxes/{name}/workers/{id}", models.WorkerStatus
)
WAIT_FOR_WORKER: Route[models.WorkerStatus] = Route(
    "POST", "/v1/sandboxes/{name}/workers/{id}/wait", models.WorkerStatus
)
CANCEL_WORKER: Route[models.WorkerStatus] = Route(
    "POST", "/v1/sandboxes/{name}/workers/{id}/cancel", models.WorkerStatus
)
RELAUNCH_WORKER: Route[models.WorkerStatus] = Route(
    "POST", "/v1/sandboxes/{name}/workers/{id}/relaunch", models.WorkerStatus
)
LIST_TOOLS: Route[models.ToolList] = Route("GET", "/v1/sandboxes/{name}/tools", models.ToolList)
CALL_TOOL: Route[models.ToolOutput] = Route(
    "POST", "/v1/sandboxes/{name}/tools/{tool}", models.ToolOutput
)
MCP: Route[Any] = Route("POST", "/v1/sandboxes/{name}/mcp", Any, ["structured", "text_only"])
RUN_CODE: Route[models.Report] = Route("POST", "/v1/sandboxes/{name}/code", models.Report)
OPEN_CODE_SOCKET: Route[models.CodeEvent] = Route(
    "GET", "/v1/sandboxes/{name}/code", models.CodeEvent
)
DECLARE_TOOLS: Route[models.Declarations] = Route(
    "POST", "/v1/sandboxes/{name}/code/declarations", models.Declarations
)
RUN_CELL: Route[models.Execution] = Route(
    "POST", "/v1/sandboxes/{name}/interpreter/run", models.Execution
)
STREAM_CELL: Route[models.CellLine] = Route(
    "POST", "/v1/sandboxes/{name}/interpreter/stream", models.CellLine
)
LIST_CONTEXTS: Route[models.ContextList] = Route(
    "GET", "/v1/sandboxes/{name}/interpreter/contexts", models.ContextList
)
CREATE_CONTEXT: Route[models.ContextInfo] = Route(
    "POST", "/v1/sandboxes/{name}/interpreter/contexts", models.ContextInfo
)
REMOVE_CONTEXT: Route[None] = Route(
    "DELETE", "/v1/sandboxes/{name}/interpreter/contexts/{id}", None
)
RESTART_CONTEXT: Route[None] = Route(
    "POST", "/v1/sandboxes/{name}/interpreter/contexts/{id}/restart", None
)
INTERRUPT_CONTEXT: Route[None] = Route(
    "POST", "/v1/sandboxes/{name}/interpreter/contexts/{id}/interrupt", None
)
LIST_TENANTS: Route[list[models.TenantInfo]] = Route("GET", "/v1/tenants", list[models.TenantInfo])
LIST_TOKENS: Route[list[models.TokenInfo]] = Route("GET", "/v1/tokens", list[models.TokenInfo])
CREATE_TOKEN: Route[models.NewToken] = Route("POST", "/v1/tokens", models.NewToken)
REVOKE_TOKEN: Route[None] = Route("DELETE", "/v1/tokens/{id}", None)
