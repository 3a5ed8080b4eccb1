import gc
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support import TOKEN, WEB_SERVER, Server, eventually, listed, refused

from belljar_sdk import Belljar, BelljarError


def test_the_token_and_the_policy_apply(server: Server) -> None:
    with Belljar(server.url, token="wrong") as stranger:
        with refused("PERMISSION_DENIED"):
            stranger.list()
        with refused("PERMISSION_DENIED"), stranger.sandbox("dev").interact("true"):
            pass
    with Belljar(server.url + "/", token=TOKEN + "\n") as belljar:
        assert belljar.temporary().run("echo in").stdout == "in\n"
        with pytest.raises(BelljarError) as caught:
            belljar.temporary(network="host").run("true")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, str(copy)) == ("PERMISSION_DENIED", str(caught.value))


def test_a_temporary_sandbox_goes_with_its_client_or_its_process(server: Server) -> None:
    with Belljar(server.url, token=TOKEN) as belljar:
        name = belljar.temporary().start().name
        gc.collect()
        assert name in listed()
    eventually(lambda: name not in listed())
    script = f"""import os, belljar_sdk
kept = belljar_sdk.Belljar({server.url!r}, token={TOKEN!r}).temporary()
print(kept.inspect().name, end="", flush=True)
os.kill(os.getpid(), 9)"""
    name = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert name.startswith("tmp-")
    eventually(lambda: name not in listed())


def test_a_tenant_has_sandboxes_of_its_own_until_its_token_is_revoked(server: Server) -> None:
    with Belljar(server.url, token=TOKEN) as operator:
        token = operator.tenants.create_token("acme", expires_in="1h")
        assert [it.id for it in operator.tenants.tokens()] == [token.id]
        with Belljar(server.url, token=token.token) as tenant:
            with tenant.temporary() as sandbox:
                assert sandbox.name not in [it.name for it in operator.list()]
                as_tenant = Belljar(server.url, token=TOKEN, tenant="acme")
                assert [it.name for it in as_tenant.list()] == [sandbox.name]
                as_tenant.close()
            assert "acme" in [it.name for it in operator.tenants.list()]
            operator.tenants.revoke_token(token.id)
            with refused("PERMISSION_DENIED"):
                tenant.list()
        assert operator.metrics().endswith("# EOF\n")


def test_a_preview_serves_a_port_until_it_is_removed(server: Server) -> None:
    with Belljar(server.url, token=TOKEN) as belljar, belljar.temporary() as sandbox:
        sandbox.processes.spawn(WEB_SERVER).wait(for_port=8000)
        link = sandbox.ports.preview(8000, public=True).url
        assert server.visit(link).text == "hi\n"
        sandbox.ports.remove_preview(8000)
        assert server.visit(link).is_error


def test_a_server_that_dies_fails_what_is_under_way(server: Server) -> None:
    with Belljar(server.url, token=TOKEN) as belljar:
        sandbox = belljar.temporary()
        events = sandbox.stream("sleep 600")
        next(events)
        with sandbox.interact("sleep 600") as child:
            server.process.kill()
            for work in (child.wait, lambda: list(events), belljar.list):
                with refused("PROVIDER_UNAVAILABLE"):
                    work()


def test_tls_is_verified(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    making = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test
        -addext subjectAltName=IP:127.0.0.1 -keyout key -out chain"""
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    with Server("--tls-cert", tmp_path / "chain", "--tls-key", tmp_path / "key") as server:
        with refused("PROVIDER_UNAVAILABLE", "certificate"):
            Belljar(server.url, token=TOKEN).list()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "chain"))
        with Belljar(server.url, token=TOKEN) as belljar, belljar.temporary() as sandbox:
            with sandbox.interact("exit 3") as child:
                assert child.wait().exit_code == 3


def test_options_that_make_no_sense_are_refused() -> None:
    for url in ("", "127.0.0.1:2355", "http://127.0.0.1?a", "http://127.0.0.1:port", "http://["):
        with refused("INVALID_ARGUMENT", "must look like"):
            Belljar(url)
    with refused("INVALID_ARGUMENT", "url and home"):
        Belljar("http://127.0.0.1", home="state")
    with refused("INVALID_ARGUMENT", "one line"):
        Belljar("http://127.0.0.1", token="a\nb")
    # As when the variable with the url is not set: that must not give the caller's own rights.
    with refused("INVALID_ARGUMENT", "only with a url"):
        Belljar(None, token=TOKEN)
