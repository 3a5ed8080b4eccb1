#!/usr/bin/python3
"""Stands in for a launcher and its guest, and offers the keeper connections that it must refuse.

The sandbox allows one port on localhost. `forbidden`, in the workspace, names another.
"""

import json
import os
import socket
import struct
from pathlib import Path

tether = socket.socket(fileno=0)


def send(stream, value):
    payload = json.dumps(value).encode()
    stream.sendall(struct.pack("<BI", 0, len(payload)) + payload)


def receive(stream):
    _, length = struct.unpack("<BI", stream.recv(5, socket.MSG_WAITALL))
    return json.loads(stream.recv(length, socket.MSG_WAITALL))


def next_call():
    stream = socket.socket(fileno=socket.recv_fds(tether, 1, 1)[1][0])
    stream.setblocking(True)
    return stream, receive(stream)["call"]


def connection():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


def offer(port, handed):
    send(announcements, {"id": 1, "host": "localhost", "port": port})
    claim, _ = next_call()
    socket.send_fds(claim, [b"\0"], [handed.fileno()])
    send(claim, None)
    return claim


def has_hung_up(stream):
    try:
        return stream.recv(1) == b""
    except ConnectionResetError:
        return True


socket.recv_fds(tether, 1, 8)
guest = receive(tether)["guest"]
os.chdir(guest["workspace"])
allowed, forbidden = guest["network"]["hosts"][0]["port"], int(Path("forbidden").read_text())
send(tether, {"landlock_files": True, "landlock_abstract_sockets": True})
announcements, _ = next_call()
send(announcements, None)
facts = {}

program, handed = connection()
program.sendall(b"forbidden")
claim = offer(forbidden, handed)
denial, call = next_call()
facts["denied"] = call["network"]["deny"]["host"]
send(denial, None)

program, handed = socket.socketpair()
program.sendall(b"not TCP")
facts["refused a Unix socket"] = has_hung_up(offer(allowed, handed))

program, handed = connection()
program.sendall(b"allowed")
claim = offer(allowed, handed)
facts["heard"] = program.recv(100).decode()

announcements.sendall(struct.pack("<BI", 0, 1 << 20))
facts["refused a long name"] = has_hung_up(announcements)

Path("facts.new").write_text(json.dumps(facts))
Path("facts.new").rename("facts")
tether.recv(1)
