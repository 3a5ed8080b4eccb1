"""Serves an OCI layout as a registry that wants tokens. Prints its port, and each layer asked for.

The repository's name says how it misbehaves. With a certificate it speaks TLS, and is also a proxy
that leads every connection back to itself.
"""

import json
import socket
import ssl
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

LAYOUT = Path(sys.argv[1])
LOGIN = "Basic dGVzdGVyOnNlc2FtZQ=="
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if sys.argv[2:] else None
if TLS:
    TLS.load_cert_chain(*sys.argv[2:])
LARGE = 4096
asked: Counter[str] = Counter()
tokens = []
together = threading.Barrier(3)
go_on = threading.Event()


class Registry(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:sent])

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with TLS.wrap_socket(self.connection, server_side=True) as inner:
            Registry(inner, self.client_address, self.server)

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.give_token(form, "access_token", form["refresh_token"] == ["identity"])

    def give_token(self, fields, key, is_known):
        if fields["scope"] == ["repository:private:pull"] and not is_known:
            return self.reply(401)
        tokens.append(f"token-{len(tokens)}")
        return self.reply(200, json.dumps({key: tokens[-1]}).encode())

    def do_GET(self):
        path, _, query = self.path.partition("?")
        given = self.headers["Authorization"]
        if path == "/token":
            return self.give_token(parse_qs(query), "token", given == LOGIN)
        _, top, mood, kind, version = path.split("/")
        if top == "storage":
            return self.reply(400) if given else self.serve("", kind, version)
        if given not in [f"Bearer {token}" for token in tokens]:
            scheme = "https" if TLS and mood != "plain-realm" else "http"
            realm = f"{scheme}://{self.headers['Host']}/token"
            return self.reply(401, WWW_Authenticate=f'Bearer realm="{realm}",service="test"')
        if mood == "expiring":
            tokens[:] = ["expired" + token for token in tokens]
        if mood == "redirecting" and kind == "blobs":
            storage = f"localhost:{self.server.server_address[1]}" if not TLS else "registry.test"
            return self.reply(307, Location=f"http://{storage}/storage/{mood}/{kind}/{version}")
        return self.serve(mood, kind, version)

    def serve(self, mood, kind, version):
        if kind == "manifests":
            version = json.loads((LAYOUT / "index.json").read_text())["manifests"][0]["digest"]
        body = (LAYOUT / "blobs" / version.replace(":", "/")).read_bytes()
        asked[mood + version] += 1
        turn, is_layer = asked[mood + version], len(body) > LARGE
        if is_layer:
            sys.stdout.write(f"layer {self.headers['Range']}\n")
            sys.stdout.flush()
        if mood == "down" or (mood == "busy" and turn == 1):
            return self.reply(429, Retry_After=0)
        if not is_layer:
            return self.reply(200, body)
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if mood == "breaking" else 0
        if mood in ("breaking", "restarting") and turn == 1:
            return self.reply(200, body, sent=LARGE)
        if mood == "stalling" and turn == 1:
            self.reply(200, body, sent=LARGE)
            go_on.wait()
            return self.wfile.write(body[LARGE:])
        if mood == "parallel":
            together.wait()
        changed = body.replace(b"good", b"evil") if mood == "lying" else body
        return self.reply(206 if start else 200, changed[start:])


class Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        pass

    def finish_request(self, request, address):
        if request.recv(1, socket.MSG_PEEK) == b"\x16":
            if not TLS:
                return
            request = TLS.wrap_socket(request, server_side=True)
        with request:
            super().finish_request(request, address)


server = Server(("127.0.0.1", 0), Registry)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
for _ in sys.stdin:
    go_on.set()
