"""The wheel's main job. Run it with the Python of a `.venv` in the current folder."""

import os
from pathlib import Path

from belljar_sdk import Sandbox

binary = Path(".venv/bin/belljar")
before = binary.stat()

with Sandbox() as sandbox:
    assert sandbox.run("touch made; ls").stdout == "made\n"

with Sandbox(workspace=".") as sandbox:
    assert sandbox.run("touch .venv/bin/other").exit_code == 0
    for attempt in (f"chmod 777 {binary}", f"mv .venv/bin/other {binary}", "mv .venv aside"):
        assert sandbox.run(attempt).exit_code == 1, attempt

assert binary.stat().st_ctime_ns == before.st_ctime_ns
assert not os.listdir(Path.home() / ".local/state/belljar/sandboxes")
