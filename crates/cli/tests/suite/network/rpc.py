"""A gRPC server that says back the key that it was sent, or with an argument, its client."""

import os
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def talk(requests, context):
    key = dict(context.invocation_metadata())["x-key"]
    with open("events", "a") as events:
        events.write(f"call {key}\n")
    context.set_compression(grpc.Compression.Gzip)
    for request in requests:
        if request == b"fail":
            context.set_trailing_metadata([("key-bin", key.encode())])
            context.abort(grpc.StatusCode.UNAUTHENTICATED, f"bad {key}")
        # It ends as the key begins, and only a long one is worth compressing.
        yield request + key.encode() + b" " + key[:3].encode()


def serve():
    methods = {"Talk": grpc.stream_stream_rpc_method_handler(talk)}
    server = grpc.server(ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("T", methods)])
    identity = Path("server.key").read_bytes(), Path("server.pem").read_bytes()
    server.add_secure_port("0.0.0.0:8443", grpc.ssl_server_credentials([identity]))
    server.start()
    print("ready", flush=True)
    server.wait_for_termination()


def call(target):
    method = grpc.secure_channel(target, grpc.ssl_channel_credentials()).stream_stream("/T/Talk")
    metadata, requests = [("x-key", os.environ["TOKEN"])], queue.Queue()
    replies = method(iter(requests.get, None), metadata=metadata)
    for request in b"", b"." * 100_000:
        requests.put(request)
        print(next(replies).removeprefix(request).decode())
    requests.put(None)
    print(list(replies), replies.code().name)
    try:
        next(method(iter([b"fail"]), metadata=metadata))
    except grpc.RpcError as error:
        print(error.code().name, error.details(), dict(error.trailing_metadata())["key-bin"][2:9])


if sys.argv[1:]:
    call(sys.argv[1])
else:
    serve()
