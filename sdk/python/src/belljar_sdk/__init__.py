"""Linux sandboxes for AI agents.

with Sandbox() as sandbox:
    print(sandbox.run("ls /").stdout)
"""

from . import models, params
from ._async.child import AsyncChild
from ._async.client import AsyncBelljar
from ._async.processes import AsyncProcess
from ._async.sandbox import AsyncSandbox
from ._error import BelljarError
from ._host_tool import HostTool
from ._output import BinaryOutput, Chunk
from ._sync.child import Child
from ._sync.client import Belljar
from ._sync.processes import Process
from ._sync.sandbox import Sandbox

__all__ = [
    "AsyncBelljar",
    "AsyncChild",
    "AsyncProcess",
    "AsyncSandbox",
    "Belljar",
    "BelljarError",
    "BinaryOutput",
    "Child",
    "Chunk",
    "HostTool",
    "Process",
    "Sandbox",
    "models",
    "params",
]
