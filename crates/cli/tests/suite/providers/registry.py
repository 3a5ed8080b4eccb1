"""Prints its port, then serves one image, whose only file is /pulled, under any name."""

import gzip
import hashlib
import io
import json
import platform
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TYPES = "application/vnd.docker."
blobs = {}


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def add(kind, data):
    blobs[digest(data)] = (TYPES + kind, data)
    return {"mediaType": TYPES + kind, "size": len(data), "digest": digest(data)}


layer = io.BytesIO()
with tarfile.open(fileobj=layer, mode="w") as archive:
    member = tarfile.TarInfo("pulled")
    member.size = 4
    archive.addfile(member, io.BytesIO(b"text"))
config = {
    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
    "os": "linux",
    "config": {},
    "rootfs": {"type": "layers", "diff_ids": [digest(layer.getvalue())]},
}
manifest = {
    "schemaVersion": 2,
    "mediaType": TYPES + "distribution.manifest.v2+json",
    "config": add("container.image.v1+json", json.dumps(config).encode()),
    "layers": [add("image.rootfs.diff.tar.gzip", gzip.compress(layer.getvalue()))],
}
top = add("distribution.manifest.v2+json", json.dumps(manifest).encode())["digest"]


class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self):
        kind, data = blobs.get(self.path.rpartition("/")[2], blobs[top])
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Docker-Content-Digest", digest(data))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
print(server.server_port, flush=True)
server.serve_forever()
