"""From `Sandbox.create` to a command's result, through E2B's Python SDK."""

import json
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .harness import REPOSITORY, Bench, Job, Row, interleave
from .serve import TOKEN, serving

MOST_ADDED_SECONDS = 0.05
ROUNDS = 40

# For each server's URL on stdin, it prints the seconds.
CLIENT = """
import os, sys, time
from e2b import Sandbox

for line in sys.stdin:
    url = line.strip()
    os.environ.update(E2B_API_URL=url, E2B_SANDBOX_URL=url, E2B_DOMAIN=url.split("/")[-1])
    start = time.perf_counter()
    sandbox = Sandbox.create()
    said = sandbox.commands.run("echo hi").stdout
    elapsed = time.perf_counter() - start
    assert said == "hi\\n"
    sandbox.kill()
    print(elapsed, flush=True)
"""


def envelope(flags: int, message: object) -> bytes:
    text = json.dumps(message).encode()
    return bytes([flags]) + len(text).to_bytes(4, "big") + text


class Stub(BaseHTTPRequestHandler):
    """Answers as a server would, and does nothing."""

    protocol_version = "HTTP/1.1"

    def setup(self) -> None:
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers:
            length = int(self.rfile.readline(), 16)
            self.rfile.read(length + 2)
            if not length:
                break
        if self.path.endswith("/sandboxes"):
            made = {"sandboxID": "a", "templateID": "base", "clientID": "a", "envdVersion": "0.5.7"}
            return self.answer(201, "application/json", json.dumps(made).encode())
        events = [{"start": {"pid": 1}}, {"data": {"stdout": "aGkK"}}, {"end": {"exited": True}}]
        stream = b"".join(envelope(0, {"event": event}) for event in events) + envelope(2, {})
        self.answer(200, "application/connect+json", stream)

    def do_DELETE(self) -> None:
        self.answer(204, "application/json", b"")

    def answer(self, status: int, kind: str, body: bytes) -> None:
        head = f"HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)


def measure(bench: Bench) -> Iterator[Row]:
    sdk = subprocess.check_output([REPOSITORY / "scripts/e2b-sdks", "python"], text=True).strip()
    variables = {"E2B_API_KEY": TOKEN, "PATH": os.defpath}
    words, pipe = [f"{sdk}/bin/python", "-c", CLIENT], subprocess.PIPE
    with (
        serving(bench) as server,
        ThreadingHTTPServer(("127.0.0.1", 0), Stub) as stub,
        subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, env=variables) as client,
    ):
        threading.Thread(target=stub.serve_forever, daemon=True).start()

        def against(port: int) -> Job:
            def job() -> float:
                assert client.stdin and client.stdout
                print(f"http://127.0.0.1:{port}", file=client.stdin, flush=True)
                return float(client.stdout.readline())

            return job

        ours, theirs = interleave([against(server.port), against(stub.server_port)], ROUNDS)
        stub.shutdown()
    work = "Create and `echo hi`, through E2B's Python SDK, within 50 ms of the stub"
    yield Row(work, ours, "an empty stub", theirs, 1 + MOST_ADDED_SECONDS / theirs)
