"""A first command over HTTP, what HTTP adds to a later one, and how soon a server is ready."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from .harness import Bench, Job, Row, interleave, program

TOKEN = "benchmark"


@contextmanager
def serving(bench: Bench, *options: str) -> Iterator[HTTPConnection]:
    words = [str(bench.binary), "serve", "--listen", "127.0.0.1:0", "--log", "warn", *options]
    environment = {**os.environ, "BELLJAR_TOKEN": TOKEN}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as server:
        assert server.stdout
        connection = HTTPConnection(server.stdout.readline().strip().removeprefix("http://"))
        try:
            yield connection
        finally:
            connection.close()
            server.terminate()


def request(connection: HTTPConnection, route: str, token: str, body: bytes | None = None) -> float:
    (method, path), start = route.split(), time.perf_counter()
    connection.request(method, path, body, {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise RuntimeError(answer)
    return time.perf_counter() - start


def post(connection: HTTPConnection, path: str, token: str = TOKEN, /, **fields: object) -> float:
    return request(connection, f"POST {path}", token, json.dumps(fields).encode())


def first_command(connection: HTTPConnection, token: str = TOKEN, *, temporary: bool) -> Job:
    """Times the making of a sandbox and its first command, but not its removal."""

    def job() -> float:
        elapsed = post(connection, "/v1/sandboxes", token, name="new", temporary=temporary)
        elapsed += post(connection, "/v1/sandboxes/new/exec", token, command=["true"])
        request(connection, "DELETE /v1/sandboxes/new", token)
        return elapsed

    return job


def measure(bench: Bench) -> Iterator[Row]:
    with serving(bench) as connection:
        post(connection, "/v1/sandboxes", name="served", temporary=True)

        def run() -> float:
            return post(connection, "/v1/sandboxes/served/exec", command=["true"])

        ours, theirs = interleave([run, program("true")], 300)
        makings = [first_command(connection, temporary=it) for it in (True, False)]
        brief, lasting, bubblewrap = interleave([*makings, bench.bubblewrap()], 100)
    yield Row("Create a temporary sandbox, and run `true`", brief, "bubblewrap", bubblewrap, 1)
    yield Row("The same with one that lasts", lasting, "bubblewrap", bubblewrap, None)
    yield Row("`POST exec` of `true`, from Python", ours, "`true` on the host", theirs, None)

    def start() -> float:
        began = time.perf_counter()
        with serving(bench):
            return time.perf_counter() - began

    ours, theirs = interleave([start, bench.timed("--version")], 50)
    yield Row("`serve`, until it is ready", ours, "`--version`", theirs, None)
