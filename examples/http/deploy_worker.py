"""Deploys examples/worker through `belljar serve`, follows its log and fetches what it wrote.

BELLJAR_URL=http://127.0.0.1:2355 BELLJAR_TOKEN=... python3 deploy_worker.py 'to be or not to be'
"""

import io
import json
import os
import sys
import tarfile
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

WORKER = Path(__file__).resolve().parent.parent / "worker"


def send(method: str, path: str, body: bytes | None = None) -> HTTPResponse:
    headers = {"Authorization": f"Bearer {os.environ['BELLJAR_TOKEN']}"}
    request = Request(os.environ["BELLJAR_URL"] + path, body, headers, method=method)
    try:
        response: HTTPResponse = urlopen(request)
    except HTTPError as refusal:
        sys.exit("{code}: {message}".format_map(json.load(refusal)["error"]))
    return response


def call(method: str, path: str, **fields: object) -> Any:
    with send(method, path, json.dumps(fields).encode()) as response:
        return json.load(response)


def upload(folder: Path) -> str:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(folder, arcname=".")
    with send("POST", "/v1/uploads", packed.getvalue()) as response:
        return str(json.load(response)["id"])


def follow(process: str) -> Any:
    """Prints a process's output as it comes, and returns how it ended."""
    with send("GET", f"{process}/logs?follow=true") as lines:
        for event in (json.loads(line) for line in lines if line.strip()):
            if event["type"] == "output":
                print(event["data"], end="")
            elif event["type"] == "ended":
                return event
            elif event["type"] == "error":
                sys.exit(event["error"]["message"])
    sys.exit("the server hung up")


def main(text: str) -> None:
    sandbox = "/v1/sandboxes/" + call("POST", "/v1/sandboxes", temporary=True)["name"]
    try:
        command = ["python3", "count_words.py"]
        job = f"{sandbox}/workers/job"
        worker = call("PUT", job, upload=upload(WORKER), command=command, input=text)
        outcome = follow(f"{sandbox}/processes/job")
        query = urlencode({"path": f"{worker['folder']}/counts.json"})
        with send("GET", f"{sandbox}/files?{query}") as file:
            counts = json.load(file)
        print(f"{outcome['state']} with {outcome['exit_code']}; {len(counts)} different words")
    finally:
        send("DELETE", sandbox).close()


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
