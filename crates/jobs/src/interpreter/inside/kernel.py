"""One Jupyter kernel, from its start to its death."""

import asyncio
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback

import zmq
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec

START_SECONDS = 60
GRACE_SECONDS = 5
SILENCE_SECONDS = 3
PR_SET_PDEATHSIG = 1

TABLES = """
def table(frame):
    if frame.size > 100_000:
        return None
    # Any index but the rows' numbers is data too, such as the keys of a groupby.
    if len(frame) and frame.index.dtype.kind not in "iu" or frame.index.names != [None]:
        try:
            frame = frame.reset_index()
        except (TypeError, ValueError):
            return None
    plain = frame.astype(object).where(frame.notna(), None)
    columns = {str(name): list(column) for name, column in plain.items()}
    if len(columns) == len(frame.columns):
        return json.loads(json.dumps(columns, default=str), parse_constant=str)

import json
from IPython import get_ipython
from IPython.core.formatters import JSONFormatter

display = get_ipython().display_formatter
tables = JSONFormatter(parent=display, print_method="_repr_belljar_table_")
for module in "pandas", "pandas.core.frame":
    tables.for_type_by_name(module, "DataFrame", table)
display.formatters["application/vnd.belljar.table+json"] = tables
"""

# Jupyter drops a whole message for one lone surrogate, which JSON can carry as an escape.
SURROGATES = """
def pack(message):
    try:
        return usual(message)
    except UnicodeEncodeError:
        return json.dumps(message, default=json_default).encode()

import json
from IPython import get_ipython
from jupyter_client.jsonutil import json_default

session = get_ipython().kernel.session
usual, session.pack = session.pack, pack
"""


class Python:
    # Unix sockets, in a folder that no other user can enter.
    transport = "ipc"
    spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        + ["--HistoryManager.enabled=False"]
    )
    setup = f"exec({TABLES + SURROGATES!r}, {{}})"
    fence = None

    @staticmethod
    def lend(variables):
        """The code that sets variables, and the code that puts back what was there."""
        return (
            f"""exec('''import os, sys
sys._belljar = {{name: os.environ.get(name) for name in new}}
os.environ.update(new)''', {{"new": {variables!r}}})""",
            """exec('''import os, sys
for name, old in vars(sys).pop("_belljar", {}).items():
    os.environ.pop(name, None) if old is None else os.environ.update({name: old})''', {})""",
        )

    @staticmethod
    def syntax_error(code):
        return None


class JavaScript:
    transport = "tcp"
    spec = KernelSpec(
        argv=["deno", "jupyter", "--kernel", "--conn", "{connection_file}"],
        interrupt_mode="message",
        env={"DENO_NO_UPDATE_CHECK": "1"},
    )
    # Only `console` is the cell's output by itself.
    setup = """for (const name of ["stdout", "stderr"]) {
        const decoder = new TextDecoder();
        process[name].write = (data, ...rest) => {
            const text = typeof data === "string" ? data : decoder.decode(data, { stream: true });
            Deno.jupyter.broadcast("stream", { name, text });
            rest.filter((it) => typeof it === "function").forEach((done) => queueMicrotask(done));
            return true;
        };
    }"""
    # Deno says that it is idle while output is still in its queue. This goes through that queue.
    fence = 'await Deno.jupyter.broadcast("comm_msg", {comm_id: "%s", data: {}})'

    @staticmethod
    def lend(variables):
        return (
            f"""Deno[Symbol.for("belljar")] = {json.dumps(list(variables.items()))}.map(
                ([name, value]) => [name, Deno.env.get(name), Deno.env.set(name, value)])""",
            """Deno[Symbol.for("belljar")]?.splice(0).forEach(([name, old]) =>
                old === undefined ? Deno.env.delete(name) : Deno.env.set(name, old))""",
        )

    @staticmethod
    def syntax_error(code):
        """Of code that it cannot parse, Deno's kernel says only that it failed."""
        parse = ["deno", "fmt", "--no-config", "--ext=ts", "-"]
        parsed = subprocess.run(parse, input=code.encode(), capture_output=True)
        return parsed.stderr.decode(errors="replace") if parsed.returncode else None


class Died(Exception):
    pass


class Request:
    """Code that a kernel has been sent. Its reply and its output come by different sockets."""

    def __init__(self, hear, fence):
        self.hear, self.fence = hear, fence
        self.reply = None
        self.has_begun = self.is_idle = False
        self.done = asyncio.get_running_loop().create_future()

    async def take(self, kind, content):
        if kind == "execute_reply":
            self.reply = self.reply or content
        elif kind == "status":
            self.has_begun = True
            self.is_idle |= content["execution_state"] == "idle" and not self.fence
        elif kind == "comm_msg":
            self.is_idle |= content["comm_id"] == self.fence
        elif self.hear:
            await self.hear(kind, content)
        if self.reply and self.is_idle and not self.done.done():
            self.done.set_result(None)


class Kernel:
    def __init__(self, language):
        self.language = language
        self.cells = 0
        self.requests = {}
        self.quiet_since = {}
        self.listeners = []
        self.client = self.process = self.cause = None
        # A socket's path has at most 107 bytes.
        is_short = len(os.fsencode(tempfile.gettempdir())) < 70
        self.folder = tempfile.TemporaryDirectory(
            prefix="kernel-", dir=None if is_short else "/tmp"
        )

    async def start(self):
        class Manager(AsyncKernelManager):
            kernel_spec = self.language.spec

        self.manager = Manager(
            transport=self.language.transport, connection_file=f"{self.folder.name}/k.json"
        )
        prctl = ctypes.CDLL(None).prctl
        await self.manager.start_kernel(preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        self.process = self.manager.provisioner.process
        self.client = self.manager.client()
        # Past a high-water mark, a kernel's output would be dropped without a word.
        self.client.context.setsockopt(zmq.RCVHWM, 0)
        self.client.context.setsockopt(zmq.RECONNECT_IVL, 10)
        self.client.start_channels(stdin=False, hb=False, control=False)
        await self.client.wait_for_ready(START_SECONDS)
        channels = self.client.iopub_channel, self.client.shell_channel
        self.listeners = [asyncio.create_task(self.listen(channel)) for channel in channels]
        await self.prepare(self.language.setup, START_SECONDS)

    def death(self):
        """Why it has ended, if it has."""
        status = self.process.poll()
        if self.cause or status is None:
            return self.cause
        if status == -signal.SIGKILL:
            return "the kernel was killed, as happens when memory runs out"
        if status < 0:
            return f"the kernel was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"the kernel exited with {status}"

    async def end(self, cause):
        if self.cause:
            return
        self.cause = cause
        for listener in self.listeners:
            listener.cancel()
        if self.client:
            self.client.stop_channels()
        if self.process:
            await self.manager.shutdown_kernel(now=True)
        self.folder.cleanup()

    async def listen(self, channel):
        """Also between cells, so that what a thread prints then does not pile up."""
        while True:
            try:
                self.quiet_since[channel] = time.monotonic()
                message = await channel.get_msg()
                self.quiet_since[channel] = float("inf")
                if request := self.requests.get(message["parent_header"].get("msg_id")):
                    await request.take(message["msg_type"], message["content"])
            except Exception:
                traceback.print_exc()
            await asyncio.sleep(0)

    async def prepare(self, code, seconds=GRACE_SECONDS):
        """Runs code of our own, which leaves no trace in the count of cells."""
        deadline = time.monotonic() + seconds
        await self.execute(code, None, lambda: time.monotonic() > deadline)

    async def execute(self, code, hear, should_stop):
        """Returns the kernel's reply. A kernel that will not stop is killed."""
        id = self.send(code, is_silent=not hear)
        request = self.requests[id] = Request(hear, fence=self.language.fence and id)
        if request.fence:
            self.requests[self.send(self.language.fence % id, is_silent=True)] = request
        kill_at, interrupt_at = float("inf"), 0
        try:
            while not (await asyncio.wait([request.done], timeout=0.1))[0]:
                now = time.monotonic()
                is_over = request.reply or request.is_idle
                silence = now - max(self.quiet_since.values())
                if self.cause or (self.death() and (silence > 0.1 or now > kill_at)):
                    raise Died(self.death())
                # One of the two signs of the end can be lost, or lie behind a flood. The rest of
                # that is dropped, unless it could be taken for the next cell's.
                if is_over and (silence > SILENCE_SECONDS or (now > kill_at and not request.fence)):
                    break
                if now > kill_at:
                    await self.end(f"the kernel was killed after {GRACE_SECONDS} s of not stopping")
                elif should_stop():
                    kill_at = min(kill_at, now + GRACE_SECONDS)
                    # A kernel ignores an interrupt that comes before the code.
                    if request.has_begun and not is_over and now > interrupt_at:
                        interrupt_at = now + GRACE_SECONDS / 2
                        await self.manager.interrupt_kernel()
            return request.reply or {"status": "error"}
        finally:
            self.requests.clear()

    def send(self, code, is_silent):
        return self.client.execute(
            code, is_silent, store_history=not is_silent, allow_stdin=False, stop_on_error=False
        )
