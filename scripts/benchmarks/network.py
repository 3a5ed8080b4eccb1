"""Allowed hosts and published ports, against a one-hop relay and a direct connection."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .harness import Bench, Job, Row, interleave

DOWNLOAD = 256 << 20
REQUESTS = 2000
CONNECTIONS = 200
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

# One client at a time, so that the server costs as little as it can.
SERVER = f"""
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
block = bytes(1 << 20)
while True:
    with server.accept()[0] as client:
        while request := client.recv(4096):
            if request.startswith(b"GET /big"):
                client.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: {DOWNLOAD}\\r\\n\\r\\n")
                for _ in range({DOWNLOAD} // len(block)):
                    client.sendall(block)
            else:
                client.sendall({ANSWER!r})
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


@contextmanager
def listening(port: int, *words: str) -> Iterator[None]:
    with subprocess.Popen(words) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield
        finally:
            process.terminate()


def download(port: int, *prefix: str) -> Job:
    curl = ["curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", "-w", "%{time_total}"]
    command = [*prefix, *curl, f"http://localhost:{port}/big"]
    return lambda: float(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def requests(port: int, connections: int, each: int) -> Job:
    def job() -> float:
        start = time.perf_counter()
        for _ in range(connections):
            with socket.create_connection(("127.0.0.1", port)) as client:
                for _ in range(each):
                    client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                    if client.recv(len(ANSWER), socket.MSG_WAITALL) != ANSWER:
                        raise RuntimeError(f"port {port} gave a wrong answer")
        return time.perf_counter() - start

    return job


def compare(work: str, ours: Job, relayed: Job, direct: Job, most: float = 1) -> Iterator[Row]:
    times = interleave([ours, relayed, direct], 7)
    yield Row(work, times[0], "socat", times[1], most)
    yield Row(work, times[0], "direct", times[2], None)


def measure(bench: Bench) -> Iterator[Row]:
    direct, relayed = free_port(), free_port()
    relay = [f"TCP-LISTEN:{relayed},bind=127.0.0.1,fork,nodelay", f"TCP:127.0.0.1:{direct},nodelay"]
    with ExitStack() as stack:
        stack.enter_context(listening(direct, sys.executable, "-c", SERVER, str(direct)))
        stack.enter_context(listening(relayed, "socat", *relay))
        bench.belljar("create", "network", "--allow-host", f"localhost:{direct}")

        inside = download(direct, str(bench.binary), "exec", "network", "--")
        work = f"Download {DOWNLOAD >> 20} MiB from an allowed host"
        yield from compare(work, inside, download(relayed), download(direct))

        server = bench.belljar("spawn", "network", "--", sys.executable, "-c", SERVER, "8000")
        bench.belljar("wait", "network", server, "--for-port", "8000")
        published = int(bench.belljar("port", "network", "8000").rsplit(":", 1)[1])
        for work, shape, most in [
            (f"{REQUESTS:,} requests on one connection to a published port", (1, REQUESTS), 0.8),
            (f"{CONNECTIONS} connections to a published port, a request each", (CONNECTIONS, 1), 1),
        ]:
            yield from compare(
                work,
                requests(published, *shape),
                requests(relayed, *shape),
                requests(direct, *shape),
                most,
            )
        bench.belljar("rm", "network")
