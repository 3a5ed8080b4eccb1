import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support import KERNELS, REPOSITORY, TOKEN, Server

import belljar_sdk
from belljar_sdk import Belljar, _routes
from belljar_sdk._route import Route

PAGES = ("docs/guides/python.md", "sdk/python/README.md")
EXAMPLES = {
    f"{page}:{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)
    )
}


def test_every_route_has_a_method() -> None:
    client = "".join(it.read_text() for it in Path(belljar_sdk.__path__[0]).glob("_async/*.py"))
    routes = {name for name, value in vars(_routes).items() if isinstance(value, Route)}
    assert len(routes) > 50
    assert routes == set(re.findall(r"routes\.(\w+)", client))


def test_the_server_the_document_and_the_package_are_of_one_version(belljar: Belljar) -> None:
    assert belljar.openapi() == json.loads((REPOSITORY / "docs/openapi.json").read_text())
    assert belljar.version() == version("belljar-sdk")


def test_what_a_later_server_adds_breaks_nothing() -> None:
    stopped = {"kind": "stopped", "cause": "new", "time": "", "cursor": "", "more": 1}
    line = _routes.GET_EVENTS.parse_event(json.dumps({"type": "event", "event": stopped}))
    assert line and line.model_dump(exclude_unset=True)["event"] == stopped
    for unknown in ({"type": "new"}, {"type": "event", "event": stopped | {"kind": "new"}}):
        assert _routes.GET_EVENTS.parse_event(json.dumps(unknown)) is None


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_manuals_example_prints_what_it_says(name: str, server: Server, tmp_path: Path) -> None:
    (tmp_path / "project").mkdir()
    (tmp_path / "project/notes.txt").write_text("draft\n")
    variables = os.environ | {"SANDBOX_SERVER": server.url, "BELLJAR_TOKEN": TOKEN}
    variables["PATH"] = f"{KERNELS}:{variables['PATH']}"
    command = [sys.executable, "-c", EXAMPLES[name]]
    printed = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
    promised = re.findall(r"print\(.*\)  # (.*)", EXAMPLES[name])
    assert promised and [line for line in printed.splitlines() if line] == promised
