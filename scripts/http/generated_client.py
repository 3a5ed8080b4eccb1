"""generated_client.py BINARY   Holds the API to what a generated client can use."""

import io
import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx

TOKEN = "generated"
LINE_ENDS = "a\x85b\u2028c\u2029d"


def generate(document: Any, folder: Path) -> None:
    (folder / "openapi.json").write_text(json.dumps(document))
    # The hooks only format what has been generated.
    (folder / "settings.json").write_text('{"post_hooks": []}')
    command = "openapi-python-client generate --path openapi.json --config settings.json"
    flags = "--meta none --output-path belljar_client --fail-on-warning"
    subprocess.run([*command.split(), *flags.split()], cwd=folder, check=True)
    sys.path.insert(0, str(folder))

    routes = sorted(folder.glob("belljar_client/api/*/[a-z]*.py"))
    assert len(routes) == sum(map(len, document["paths"].values())), "a route was left out"
    for route in routes:
        import_module(".".join(route.relative_to(folder).with_suffix("").parts))
    models = {name.lower() for name in import_module("belljar_client.models").__all__}
    for name, schema in document["components"]["schemas"].items():
        # A union, or a name for a plain type, gets no class.
        if "enum" in schema or "properties" in schema:
            assert name.lower() in models, f"{name} was left out"


def use(url: str) -> None:
    models = import_module("belljar_client.models")
    types = import_module("belljar_client.types")
    client = import_module("belljar_client").AuthenticatedClient(
        url, TOKEN, timeout=httpx.Timeout(60), httpx_args={"trust_env": False}
    )

    def call(route: str, *path: str, **more: Any) -> Any:
        module = import_module(f"belljar_client.api.{route}")
        return module.sync_detailed(*path, client=client, **more).parsed

    options = models.SandboxOptions(idle_timeout="10m", network=models.Network.OFF)
    request = models.CreateRequest(temporary=True, options=options)
    sandbox = call("sandboxes.create_sandbox", body=request)
    name = sandbox.name
    assert sandbox.state is models.SandboxState.RUNNING
    assert [it.name for it in call("sandboxes.list_sandboxes")] == [name]

    content = bytes(range(256))
    call("files.write_file", name, path="a b", body=types.File(io.BytesIO(content)))
    assert call("files.read_file", name, path="a b").payload.read() == content
    assert call("files.list_files", name, path=".")[0].kind is models.FileKind.FILE
    assert call("files.read_file", name, path="absent").error.code is models.ErrorCode.NOT_FOUND

    output = call("commands.exec_", name, body=models.ExecRequest(["cat"], input_=LINE_ENDS))
    assert (output.state, output.stdout) == (models.State.EXITED, LINE_ENDS)
    echo = ["printf", LINE_ENDS]
    process = call("processes.spawn_process", name, body=models.SpawnRequest(echo))
    assert call("processes.wait_for_process", name, process.id).exit_code == 0
    assert call("code.run_code", name, body=models.CodeRequest("return [6 * 7]")).result == [42]
    assert "execute_command" in [tool.name for tool in call("tools.list_tools", name).tools]
    saved = call("checkpoints.create_checkpoint", name, body=models.CheckpointRequest("saved"))
    assert saved.sandbox == name
    assert call("server.get_metrics").endswith("# EOF\n")

    def lines(text: str) -> list[Any]:
        return [json.loads(line) for line in text.splitlines() if line]

    _, printed, ended = lines(
        call("commands.stream_exec", name, body=models.StreamExecRequest(echo))
    )
    assert models.CommandEventOutput.from_dict(printed).data == LINE_ENDS
    assert models.CommandEventEnded.from_dict(ended).exit_code == 0
    *record, _ = lines(call("events.get_events", name))
    events = [models.EventLineEvent.from_dict(line).event for line in record]
    assert echo in [it.command for it in events if isinstance(it, models.SandboxEventCommand)]

    # Quiet for longer than httpx waits by default.
    route, slow = f"{url}/v1/sandboxes/{name}/exec/stream", f"sleep 6; printf {LINE_ENDS}"
    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "text/plain"}
    body = {"command": slow}
    with httpx.stream("POST", route, json=body, headers=headers, trust_env=False) as reply:
        assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
        assert [json.loads(line) for line in reply.iter_lines() if line][1]["data"] == LINE_ENDS

    call("sandboxes.remove_sandbox", name)
    assert call("sandboxes.list_sandboxes") == []


def main() -> None:
    flags = "serve --listen 127.0.0.1:0 --until-stdin-closes --log warn".split()
    with tempfile.TemporaryDirectory() as root:
        own = {"HOME": root, "BELLJAR_HOME": f"{root}/state", "BELLJAR_TOKEN": TOKEN}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [sys.argv[1], *flags], env=os.environ | own, stdin=pipe, stdout=pipe, text=True
        ) as server:
            assert server.stdout
            url = server.stdout.readline().strip()
            headers = {"Authorization": f"Bearer {TOKEN}"}
            document = httpx.get(f"{url}/openapi.json", headers=headers, trust_env=False).json()
            generate(document, Path(root))
            use(url)


if __name__ == "__main__":
    main()
