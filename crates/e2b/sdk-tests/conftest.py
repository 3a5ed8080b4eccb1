"""A server for each test, and E2B's `Sandbox` in both flavours. BELLJAR_BIN names the binary."""

import asyncio
import http.client
import http.server
import importlib.metadata
import inspect
import os
import shutil
import subprocess
import threading
import time
import urllib.parse

import e2b
import pytest

OPERATOR = "e2b_" + "0123456789" * 4
PATIENCE = 60
IS_OLD = importlib.metadata.version("e2b").startswith("2.31.")
since_2_31 = pytest.mark.skipif(IS_OLD, reason="2.31 lacks it")


class Server:
    """Every address that the SDKs know of leads to it, from before their first call."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.process = folder, monkeypatch, None
        kernels = os.environ.get("BELLJAR_TEST_KERNELS")
        self.variables = {
            "PATH": (f"{kernels}/bin:" if kernels else "") + "/usr/bin:/bin",
            "HOME": str(folder / "home"),
            "BELLJAR_HOME": str(folder / "state"),
            "BELLJAR_TOKEN": OPERATOR,
        }
        for name in ("BELLJAR_CGROUP", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"):
            self.variables |= {name: os.environ[name]} if name in os.environ else {}
        (folder / "home").mkdir()
        for name in list(os.environ):
            if name.startswith("E2B_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        self.start()
        monkeypatch.setenv("E2B_API_KEY", self.token("acme"))

    def start(self, policy="", port=0):
        self.stop()
        (self.folder / "policy.toml").write_text(policy)
        words = ["serve", "--listen", f"127.0.0.1:{port}", "--policy", self.folder / "policy.toml"]
        words = [os.environ["BELLJAR_BIN"], *words, "--log=warn", "--drain-timeout=100ms"]
        self.process = subprocess.Popen(
            words, env=self.variables, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.port = urllib.parse.urlsplit(self.url).port
        assert self.url == f"http://127.0.0.1:{self.port}"
        self.monkeypatch.setenv("E2B_API_URL", self.url)
        self.monkeypatch.setenv("E2B_SANDBOX_URL", self.url)
        self.monkeypatch.setenv("E2B_DOMAIN", f"localhost:{self.port}")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.communicate(timeout=PATIENCE)
            self.process = None

    def belljar(self, *words, tenant=None):
        home = self.folder / "state" / (f"belljar-tenants/{tenant}" if tenant else "")
        variables = self.variables | {"BELLJAR_HOME": str(home)}
        command = [os.environ["BELLJAR_BIN"], *words]
        return subprocess.check_output(command, env=variables, text=True).strip()

    def token(self, *words):
        return self.belljar("token", "create", *words)

    def load_shell_image(self, name):
        """An image with only the host's bash, built without a registry."""
        context = self.folder / "context"
        linked = subprocess.check_output(["ldd", "/bin/bash"], text=True).split()
        for path in ["/bin/bash", *(word for word in linked if word.startswith("/"))]:
            (context / f"root{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, context / f"root{path}")
        (context / "Dockerfile").write_text("FROM scratch\nCOPY root /\n")
        self.belljar("image", "build", "--tag", name, context, tenant="acme")

    def folders(self):
        state = self.folder / "state"
        return [*state.glob("sandboxes/e2b*"), *state.glob("belljar-tenants/*/sandboxes/e2b*")]

    def fetch(self, url, method="GET", body=None, headers=None):
        """The status and the body. Whatever the URL's host is called, it must be this server."""
        parts = urllib.parse.urlsplit(url)
        assert parts.port == self.port
        assert parts.hostname == "127.0.0.1" or parts.hostname.endswith(".localhost")
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        headers = {"Host": parts.netloc} | (headers or {})
        connection.request(method, f"{parts.path}?{parts.query}", body, headers)
        with connection.getresponse() as answer:
            return answer.status, answer.read()

    def close(self):
        self.stop()
        for folder in self.folders():
            owner = folder.parents[1].name
            self.belljar("rm", "--force", folder.name, tenant=None if owner == "state" else owner)


class Blocking:
    """Lets a test of the synchronous classes run on the asynchronous ones."""

    def __init__(self, inner, loop):
        self.inner, self.loop = inner, loop

    def __getattr__(self, name):
        return self.wrap(getattr(self.inner, name))

    def __call__(self, *arguments, **named):
        async def call():
            result = self.inner(*arguments, **named)
            return await result if inspect.isawaitable(result) else result

        return self.wrap(asyncio.run_coroutine_threadsafe(call(), self.loop).result(PATIENCE))

    def wrap(self, value):
        if isinstance(value, list):
            return [self.wrap(item) for item in value]
        is_async = callable(value) or "async" in type(value).__module__
        return Blocking(value, self.loop) if is_async else value


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    server = Server(tmp_path, monkeypatch)
    yield server
    server.close()


@pytest.fixture(scope="session")
def loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@pytest.fixture(params=["sync", "async"])
def is_async(request):
    return request.param == "async"


@pytest.fixture
def Sandbox(is_async, loop):
    return Blocking(e2b.AsyncSandbox, loop) if is_async else e2b.Sandbox


@pytest.fixture
def sandbox(Sandbox):
    return Sandbox.create()


@pytest.fixture
def site():
    """Starts a web server on the host's loopback, and gives its host and port."""

    class Greeter(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"hello")

    started = []

    def start():
        started.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Greeter))
        threading.Thread(target=started[-1].serve_forever, args=[0.02]).start()
        return f"localhost:{started[-1].server_port}"

    yield start
    for each in started:
        each.shutdown()
        each.server_close()


def sh(sandbox, script, **options):
    return sandbox.commands.run(script, **options).stdout.strip()


def eventually(holds):
    end = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
