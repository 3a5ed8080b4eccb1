"""What HTTP adds to a command, and how soon a server is ready."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from .harness import Bench, Row, interleave, program

TOKEN = "benchmark"


@contextmanager
def serving(bench: Bench) -> Iterator[HTTPConnection]:
    words = [str(bench.binary), "serve", "--listen", "127.0.0.1:0", "--log", "warn"]
    environment = {**os.environ, "BELLJAR_TOKEN": TOKEN}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as server:
        assert server.stdout
        connection = HTTPConnection(server.stdout.readline().strip().removeprefix("http://"))
        try:
            yield connection
        finally:
            connection.close()
            server.terminate()


def post(connection: HTTPConnection, path: str, token: str = TOKEN, /, **fields: object) -> float:
    body, start = json.dumps(fields).encode(), time.perf_counter()
    connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise RuntimeError(answer)
    return time.perf_counter() - start


def measure(bench: Bench) -> Iterator[Row]:
    with serving(bench) as connection:
        post(connection, "/v1/sandboxes", name="served", temporary=True)

        def run() -> float:
            return post(connection, "/v1/sandboxes/served/exec", command=["true"])

        ours, theirs = interleave([run, program("true")], 300)
    yield Row("`POST exec` of `true`, from Python", ours, "`true` on the host", theirs, None)

    def start() -> float:
        began = time.perf_counter()
        with serving(bench):
            return time.perf_counter() - began

    ours, theirs = interleave([start, bench.timed("--version")], 50)
    yield Row("`serve`, until it is ready", ours, "`--version`", theirs, None)
