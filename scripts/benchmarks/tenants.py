"""What one tenant's flood costs the others, among 100 tenants with 10 sandboxes each."""

import itertools
import statistics
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from .harness import Bench, Row
from .serve import post, serving

TENANTS, SANDBOXES = 100, 10
FLOODERS, ROUNDS, COMMANDS = 32, 4, 100


def measure(bench: Bench) -> Iterator[Row]:
    tokens = [bench.belljar("token", "create", f"t{index}") for index in range(TENANTS)]
    with serving(bench) as connection:
        for token, index in itertools.product(tokens, range(SANDBOXES)):
            post(connection, "/v1/sandboxes", token, name=f"s{index}", temporary=True)
        others = itertools.cycle(itertools.product(range(SANDBOXES), tokens[1:]))

        def sample() -> Iterator[float]:
            for index, token in itertools.islice(others, COMMANDS):
                yield post(connection, f"/v1/sandboxes/s{index}/exec", token, command=["true"])

        def flood(index: int, is_over: threading.Event) -> None:
            own = HTTPConnection(connection.host, connection.port)
            while not is_over.is_set():
                post(own, f"/v1/sandboxes/s{index % SANDBOXES}/exec", tokens[0], command=["true"])
            own.close()

        calm: list[float] = []
        flooded: list[float] = []
        for _ in range(ROUNDS):
            calm.extend(sample())
            is_over = threading.Event()
            with ThreadPoolExecutor(FLOODERS) as pool:
                floods = [pool.submit(flood, index, is_over) for index in range(FLOODERS)]
                try:
                    flooded.extend(sample())
                finally:
                    is_over.set()
                for ended in floods:
                    ended.result()
    for name, share in [("median", 49), ("99th percentile", 98)]:
        ours, theirs = (statistics.quantiles(times, n=100)[share] for times in (flooded, calm))
        yield Row(f"Others' `POST exec` during a flood, {name}", ours, "no flood", theirs, None)
