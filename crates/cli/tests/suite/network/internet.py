"""A resolver, web servers and a proxy on the loopback of a network namespace of the test's own.

It runs in a folder with the certificates, and appends what it is asked to `events` there.
"""

import base64
import contextlib
import gzip
import hashlib
import html
import json
import os
import socket
import socketserver
import ssl
import struct
import sys
import threading
import zlib
from http.server import SimpleHTTPRequestHandler
from urllib.parse import quote

PUBLIC = "203.0.113.7"
ADDRESSES = {"inner.wild.test": "10.1.2.3", "home.wild.test": "127.0.0.1", "proxy.test": PUBLIC}
UNKNOWN = {"missing.test", "far.test"}
NEXT_EVENT = threading.Semaphore(0)
KEPT = [b""]
CROWD = threading.Barrier(1000)


def note(text):
    with open("events", "a") as events:
        events.write(text + "\n")


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(connection.detach())


def pipe(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        packet, sender = self.request
        labels, at = [], 12
        while length := packet[at]:
            labels.append(packet[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name = ".".join(labels)
        note(f"look up {name}")
        answer = b""
        if name not in UNKNOWN and packet[at + 2] == 1:
            answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(ADDRESSES.get(name, PUBLIC))
        head = struct.pack("!5H", 0x8183 if name in UNKNOWN else 0x8180, 1, bool(answer), 0, 0)
        sender.sendto(packet[:2] + head + packet[12 : at + 5] + answer, self.client_address)


class Web(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, *arguments):
        super().__init__(*arguments, directory="site")

    def log_message(self, *_):
        pass

    def reply(self, body):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def send(self, status, *lines, body=b""):
        self.wfile.write("\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""]).encode() + body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def echo(self, way):
        key = self.headers["Authorization"] or self.headers["X-Key"]
        KEPT[0] = plain = key.encode()
        chunked = "Transfer-Encoding: chunked"
        match way:
            case "plain":
                self.reply(plain)
            case "escaped":
                forms = quote(key, safe=""), json.dumps(key).replace("/", "\\/"), html.escape(key)
                self.reply(" ".join(forms).encode())
            case "large":
                self.reply((b"." * 9999 + plain) * 200)
            case "head":
                self.send(f"200 {key}", f"X-Seen: {key}", "Trailer: X-Last", chunked)
                self.wfile.write(f"0\r\nX-Last: {key}\r\n\r\n".encode())
            case "gzip" | "deflate" | "br" | "cut":
                note(f"accepts {self.headers['Accept-Encoding']}")
                packed = zlib.compress(plain) if way == "deflate" else gzip.compress(plain)
                self.send("200 OK", f"Content-Encoding: {way.replace('cut', 'gzip')}", chunked)
                for byte in packed[: -4 if way == "cut" else None]:
                    self.chunk(bytes([byte]))
                self.chunk(b"")
            case "events":
                self.send("200 OK", "Content-Encoding: gzip", chunked)
                packer = zlib.compressobj(wbits=31)
                self.chunk(packer.compress(b"1\n" + plain[:5]) + packer.flush(zlib.Z_SYNC_FLUSH))
                NEXT_EVENT.acquire()
                self.chunk(packer.compress(plain[5:]) + packer.flush())
                self.chunk(b"")

    def reply_with_range(self, whole):
        asked = self.headers["Range"] or self.headers["X-Part"]
        if not asked:
            return self.reply(whole)
        first, last = asked.removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(whole) - int(last))
        part = whole[start : int(last) + 1 if first and last else None]
        span = f"Content-Range: bytes {start}-{start + len(part) - 1}/{len(whole)}"
        return self.send("206 Partial Content", span, f"Content-Length: {len(part)}", body=part)

    def talk(self):
        """Shouts one frame back, then says the key in two frames with a ping between them."""
        offer = self.headers["Sec-WebSocket-Extensions"]
        agreed = [f"Sec-WebSocket-Extensions: {offer}"] if offer else []
        upgrade = f"Upgrade: {self.headers['Upgrade']}"
        self.send("101 Switching Protocols", "Connection: Upgrade", upgrade, *agreed)
        heard = self.rfile.read(self.rfile.read(6)[1] & 127)
        key = self.headers["X-Key"].encode()
        for kind, data in (0x81, heard.upper()), (0x01, key[:5]), (0x89, key), (0x80, key[5:]):
            self.wfile.write(bytes([kind, len(data)]) + data)
        self.close_connection = True

    def do_POST(self):
        note(f"post {self.path}")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(hashlib.sha256(body).hexdigest().encode())

    def do_GET(self):
        scheme = "https" if isinstance(self.connection, ssl.SSLSocket) else "http"
        key = self.headers["Authorization"] or self.headers["X-Key"] or "-"
        if key.startswith("Basic "):
            key = base64.b64decode(key[6:]).decode()
        note(f"{scheme}://{self.headers['Host']}{self.path} {key}")
        match self.path:
            case "/":
                self.reply(b"hello")
            case "/away":
                head = b"Location: https://other.test/\r\nContent-Length: 0"
                self.wfile.write(b"HTTP/1.1 302 Found\r\n" + head + b"\r\n\r\n")
            case "/next":
                NEXT_EVENT.release()
                self.reply(b"")
            case "/events":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n1\n")
                NEXT_EVENT.acquire()
                self.wfile.write(b"2\n")
                self.close_connection = True
            case "/socket":
                self.talk()
            case path if path.startswith("/echo/"):
                self.echo(path.removeprefix("/echo/"))
            case "/kept":
                self.reply_with_range(b"0123456789" * 100 + KEPT[0] + b"abcdefghij" * 100)
            case "/cut":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nhalf")
                reset(self.connection)
                self.close_connection = True
            case "/stall":
                threading.Event().wait()
            case "/crowd":
                CROWD.wait()
                self.reply(b"hello")
            case _:
                super().do_GET()


class Greeter(socketserver.StreamRequestHandler):
    """Speaks first, as a database does, and answers only once the client has finished."""

    def handle(self):
        self.wfile.write(b"ready\n")
        heard = self.rfile.read()
        note(f"heard {heard.decode().strip()}")
        self.wfile.write(heard.upper())


class Proxy(socketserver.StreamRequestHandler):
    """It alone knows far.test. Like most, it tunnels to few ports."""

    rbufsize = 0

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        note(f"proxy {method} {target}")
        if base64.b64encode(b"me:p@ss") not in head:
            self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        elif method != "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
        elif (port := int(target.split(":")[1])) in (443, 5432):
            server = socket.create_connection((PUBLIC, port))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pipe, args=(self.connection, server), daemon=True).start()
            pipe(server, self.connection)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 2048

    def handle_error(self, *_):
        pass


class SecureServer(Server):
    def finish_request(self, request, address):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("server.pem", "server.key")
        with context.wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, address)


for server in [
    socketserver.UDPServer(("127.0.0.1", 53), Resolver),
    Server(("", 80), Web),
    Server(("", 8080), Web),
    SecureServer(("", 443), Web),
    Server(("", 5432), Greeter),
    Server(("", 3128), Proxy),
]:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
