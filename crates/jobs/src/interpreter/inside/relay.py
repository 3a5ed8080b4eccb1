"""Passes the request on stdin to a context, and the answer to stdout. Its end interrupts a cell."""

# `socket` itself takes longer to import than a small cell takes to run.
import _socket
import os
import sys
import time

START_SECONDS = 30

address, request = sys.stdin.buffer.read().split(b"\n", 1)
deadline = time.monotonic() + START_SECONDS
link = _socket.socket(_socket.AF_UNIX)
while link.connect_ex(b"\0" + address):
    if time.monotonic() > deadline:
        sys.exit("its process does not answer")
    time.sleep(0.02)
# An abstract socket has no mode, and not every provider gives a sandbox a network of its own.
peer = link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
if int.from_bytes(peer[4:8], sys.byteorder) != os.geteuid():
    sys.exit("another user has its socket")
link.sendall(request)
while piece := link.recv(1 << 16):
    sys.stdout.buffer.write(piece)
    sys.stdout.buffer.flush()
