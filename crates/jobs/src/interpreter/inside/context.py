"""A context: it keeps a kernel, and answers one request on each connection, in lines of JSON."""

import asyncio
import contextlib
import json
import os
import re
import signal
import socket
import struct
import sys
import time

from belljar_kernel import Died, JavaScript, Kernel, Python

# The host takes lines of 16 MiB.
LONGEST_LINE = 16 << 20
LARGEST_RESULT = 15 << 20
LONGEST_TEXT = 32 << 10
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
TEXT_FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/javascript": "javascript",
}
VALUE_FORMATS = {"application/json": "json", "application/vnd.belljar.table+json": "data"}


def encode(value):
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    # Some readers end a line at these.
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="replace")


def brief(text):
    text, half = COLOURS.sub("", str(text)), LONGEST_TEXT // 2
    return text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def name_formats(bundle):
    formats = {}
    for kind, value in bundle.items():
        if kind in TEXT_FORMATS and isinstance(value, str):
            formats[TEXT_FORMATS[kind]] = value
        elif kind in VALUE_FORMATS:
            formats[VALUE_FORMATS[kind]] = value
        else:
            formats.setdefault("extra", {})[kind] = value
    for name in formats.keys() & {"png", "jpeg", "pdf"}:
        formats[name] = "".join(formats[name].split())
    if "text" in formats:
        formats["text"] = COLOURS.sub("", formats["text"])
    return formats


class Caller:
    def __init__(self, reader, writer, timeout):
        self.writer = writer
        self.gone = asyncio.create_task(self.hang_up(reader))
        self.timeout = float("inf") if timeout is None else timeout
        self.deadline = time.monotonic() + self.timeout
        self.stopped = self.count = None
        self.has_error = False

    async def hang_up(self, reader):
        with contextlib.suppress(OSError):
            await reader.read()

    def should_stop(self):
        if self.gone.done():
            self.stopped = self.stopped or "interrupted"
        if time.monotonic() > self.deadline:
            self.stopped = self.stopped or "timed_out"
        return bool(self.stopped)

    async def say(self, kind, body):
        if not self.gone.done():
            with contextlib.suppress(OSError):
                self.writer.write(encode({kind: body}) + b"\n")
                await self.writer.drain()

    async def hear(self, kind, content):
        if kind == "execute_input":
            self.count = int(content["execution_count"])
        elif kind == "stream":
            stream, text = "stderr" if content["name"] == "stderr" else "stdout", content["text"]
            for at in range(0, len(text), LONGEST_TEXT):
                await self.say(stream, str(text[at : at + LONGEST_TEXT]))
        elif kind in ("execute_result", "display_data", "update_display_data"):
            await self.show(content["data"], kind == "execute_result")
        elif kind == "error":
            await self.fail(content["ename"], content["evalue"], "\n".join(content["traceback"]))

    async def show(self, bundle, is_main):
        formats = name_formats(bundle)
        sizes = {name: len(encode(value)) for name, value in formats.items()}
        while sum(sizes.values()) > LARGEST_RESULT:
            name = max(sizes, key=sizes.get)
            del formats[name], sizes[name]
            await self.say("stderr", f"belljar: a result over 15 MiB is without its {name}\n")
        if formats:
            await self.say("result", {"is_main_result": is_main, **formats})

    async def fail(self, name, value, traceback=""):
        self.has_error = True
        error = {"name": name, "value": value, "traceback": traceback or f"{name}: {value}"}
        await self.say("exception", {key: brief(text) for key, text in error.items()})


class Context:
    def __init__(self, language):
        self.language = language
        self.kernel = self.running = None
        self.turn = asyncio.Lock()

    async def serve(self, reader, writer):
        with contextlib.closing(writer):
            link = writer.get_extra_info("socket")
            peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("iII", peer)[1] != os.geteuid():
                return
            request = json.loads(await reader.readline())
            caller = Caller(reader, writer, request.get("timeout"))
            try:
                await getattr(self, request["action"])(caller, request)
            except Exception as error:
                await caller.say("failure", brief(error))
                raise

    async def start(self, caller, _request):
        async with self.turn:
            await self.have_kernel()
        await caller.say("done", None)

    async def restart(self, caller, _request):
        if self.running:
            await self.end("the context was restarted")
        async with self.turn:
            await self.end("the context was restarted")
            await self.have_kernel()
        await caller.say("done", None)

    async def interrupt(self, caller, _request):
        if self.running:
            self.running.stopped = self.running.stopped or "interrupted"
        await caller.say("done", None)

    async def end(self, cause):
        kernel, self.kernel = self.kernel, None
        if kernel:
            await kernel.end(cause)

    async def have_kernel(self):
        if not self.kernel:
            kernel = Kernel(self.language)
            try:
                await kernel.start()
            except BaseException:
                await kernel.end("the kernel did not start")
                raise
            self.kernel = kernel
        return self.kernel

    async def run(self, caller, request):
        end = {"status": "error", "fresh": False, "state_lost": False}
        turn = asyncio.create_task(self.turn.acquire())
        while not turn.done() and not caller.should_stop():
            await asyncio.wait([turn], timeout=0.1)
        if not turn.cancel():
            try:
                await self.take_turn(caller, request, end)
            finally:
                self.running = None
                self.turn.release()
        if caller.stopped and end["status"] != "ok":
            end["status"] = caller.stopped
        if end["status"] != "ok" and not caller.has_error:
            await caller.fail("Interrupted", "the cell was stopped before its end")
        await caller.say("ended", {**end, "execution_count": caller.count})

    async def take_turn(self, caller, request, end):
        if death := self.kernel and self.kernel.death():
            await self.end(death)
            await caller.say("stderr", f"belljar: {death}, so this cell runs in a new one\n")
        began = time.monotonic()
        kernel = await self.have_kernel()
        caller.deadline += time.monotonic() - began
        if caller.should_stop():
            return
        self.running, end["fresh"] = caller, kernel.cells == 0
        kernel.cells += 1
        lend, take_back = self.language.lend(request["env"])
        try:
            if request["env"]:
                await kernel.prepare(lend)
            reply = await kernel.execute(request["code"], caller.hear, caller.should_stop)
            if request["env"]:
                await kernel.prepare(take_back)
        except Died as death:
            await kernel.end(str(death))
            self.kernel = None
            end.update(status="died", state_lost=True)
            return await caller.fail("KernelDied", death)
        for payload in reply.get("payload", []):
            if payload["source"] == "page":
                await caller.show(payload["data"], False)
            elif payload["source"] == "ask_exit" and not payload.get("keepkernel"):
                await self.end("the cell asked to exit")
                end["state_lost"] = True
        if reply["status"] == "ok":
            end["status"] = "ok"
        elif not caller.has_error and not caller.stopped:
            if report := self.language.syntax_error(request["code"]):
                report = brief(report).strip().removeprefix("error: ").removeprefix("SyntaxError: ")
                await caller.fail("SyntaxError", report.split("\n")[0], f"SyntaxError: {report}")
            else:
                await caller.fail(reply.get("ename", "Error"), reply.get("evalue", "it failed"))


async def main(language, address):
    # So that `!pip` and `deno` are those of the kernel's own environment.
    if (programs := os.path.dirname(sys.executable)) not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])
    context = Context({"python": Python, "javascript": JavaScript}[language])
    removed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, removed.set)
    await asyncio.start_unix_server(context.serve, f"\0{address}", limit=LONGEST_LINE)
    await removed.wait()
    await context.end("the context was removed, or its sandbox stopped")


asyncio.run(main(*sys.argv[1:]))
