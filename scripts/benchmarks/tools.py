"""The agent tools over MCP: the first result, and grep."""

import json
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from .harness import Bench, Job, Row, interleave, program

FOLDERS, FILES_IN_EACH, LINES_IN_EACH = 500, 100, 80


class Server:
    """`belljar mcp`, after its handshake."""

    def __init__(self, bench: Bench) -> None:
        pipe = subprocess.PIPE
        words = [str(bench.binary), "mcp", "--structured"]
        self.process = subprocess.Popen(words, stdin=pipe, stdout=pipe)
        self.last_id = 0
        about = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, **params: object) -> Any:
        assert self.process.stdout
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        return self.ask("tools/call", name=tool, arguments=arguments)["structuredContent"]

    def close(self) -> None:
        self.process.communicate()


def measure(bench: Bench) -> Iterator[Row]:
    def first_result() -> float:
        start = time.perf_counter()
        server = Server(bench)
        assert server.call("execute_command", command="true")["exit_code"] == 0
        elapsed = time.perf_counter() - start
        server.close()
        return elapsed

    ours, theirs = interleave([first_result, bench.bubblewrap()], 100)
    yield Row("`mcp`: launch to the first tool result", ours, "bubblewrap", theirs, 3)

    plant_tree(bench)
    server = Server(bench)
    files = FOLDERS * FILES_IN_EACH
    for kind, pattern, matches in [
        ("a rare word", "needle", FOLDERS),
        ("every file", r"item_\d+_7\(", files),
    ]:
        ripgrep = program("rg", "--line-number", pattern, ".")
        ours, theirs = interleave([grep(server, pattern, matches), ripgrep], 9)
        yield Row(f"`grep` in {files:,} files, matching {kind}", ours, "ripgrep", theirs, 1.5)
    server.close()


def grep(server: Server, pattern: str, matches: int) -> Job:
    def job() -> float:
        start = time.perf_counter()
        assert server.call("grep", pattern=pattern)["total"] == matches
        return time.perf_counter() - start

    return job


def plant_tree(bench: Bench) -> None:
    subprocess.run(["git", "init", "--quiet"], check=True)
    (bench.workspace / ".gitignore").write_text("*.log\ntarget/\n")
    for index in range(FOLDERS):
        folder = bench.workspace / f"part{index // 25}" / f"module{index}"
        folder.mkdir(parents=True)
        lines = (f"fn item_{index}_{line}(value: u64) {{}}\n" for line in range(LINES_IN_EACH))
        text = "".join(lines)
        for file in range(FILES_IN_EACH):
            (folder / f"file{file}.rs").write_text(text if file else text + "// needle\n")
