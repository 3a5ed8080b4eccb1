import e2b
import pytest
from conftest import OPERATOR, sh, since_2_31
from e2b import AuthenticationException, NotFoundException, Sandbox, SandboxException


def test_no_call_shows_or_touches_what_another_tenant_has(server):
    mine = Sandbox.create()
    snapshot, id = mine.create_snapshot(name="mine").snapshot_id, mine.sandbox_id
    for key in (server.token("other"), OPERATOR):
        for call in (Sandbox.connect, Sandbox.get_info, Sandbox.pause, Sandbox.create_snapshot):
            with pytest.raises(NotFoundException):
                call(id, api_key=key)
        for call, value in ((Sandbox.set_timeout, 1), (Sandbox.update_network, {})):
            with pytest.raises(NotFoundException):
                call(id, value, api_key=key)
        with pytest.raises(SandboxException):
            Sandbox.get_metrics(id, api_key=key)
        with pytest.raises(SandboxException, match="policy does not allow image"):
            Sandbox.create(snapshot, api_key=key)
        assert not Sandbox.kill(id, api_key=key)
        assert not Sandbox.delete_snapshot(snapshot, api_key=key)
        assert Sandbox.list(api_key=key).next_items() == []
        assert Sandbox.list_snapshots(api_key=key).next_items() == []
        theirs = Sandbox.create(api_key=key)
        for token in (theirs._envd_access_token, key):
            headers = {"E2b-Sandbox-Id": id, "X-Access-Token": token, "X-API-Key": key}
            assert server.fetch(f"{server.url}/health", headers=headers)[0] == 401
    assert sh(mine, "echo untouched") == "untouched"
    acting = Sandbox.connect(id, api_key=OPERATOR, headers={"Belljar-Tenant": "acme"})
    assert sh(acting, "echo reached") == "reached"


def test_a_sandboxs_tokens_end_with_the_one_that_they_were_given_to(server):
    token = server.token("acme")
    revoked = Sandbox.create(api_key=token)
    kept = Sandbox.connect(revoked.sandbox_id)
    stream = revoked.commands.run("sleep 1000", background=True, timeout=0)
    url = revoked.download_url(".npmrc")
    assert server.fetch(url)[0] == 200
    server.belljar("token", "revoke", token)
    for call in (lambda: sh(revoked, "true"), lambda: Sandbox.create(api_key=token)):
        with pytest.raises(AuthenticationException):
            call()
    assert server.fetch(url)[0] == 401
    with pytest.raises(Exception) as cut:
        stream.wait()
    assert not isinstance(cut.value, e2b.CommandExitException)
    assert [it.pid for it in kept.commands.list()] == [stream.pid]


def test_a_scoped_token_keeps_to_its_scope(server):
    one, two = Sandbox.create().sandbox_id, Sandbox.create().sandbox_id
    looking, narrow = server.token("acme", "--read-only"), server.token("acme", "--sandbox", one)
    assert len(Sandbox.list(api_key=looking).next_items()) == 2
    described = server.fetch(f"{server.url}/sandboxes/{one}", headers={"X-API-Key": looking})
    assert described[0] == 200 and b"Token" not in described[1]
    for call in (Sandbox.connect, Sandbox.kill, Sandbox.pause):
        with pytest.raises(SandboxException, match="read-only"):
            call(one, api_key=looking)
    assert [it.sandbox_id for it in Sandbox.list(api_key=narrow).next_items()] == [one]
    assert sh(Sandbox.connect(one, api_key=narrow), "echo in") == "in"
    with pytest.raises(NotFoundException):
        Sandbox.connect(two, api_key=narrow)
    with pytest.raises(SandboxException, match="only for some sandboxes"):
        Sandbox.create(api_key=narrow)
    fork = server.fetch(f"{server.url}/sandboxes/{one}/fork", "POST", "", {"X-API-Key": narrow})
    assert fork[0] == 403


def test_quotas_and_highest_limits_hold(server):
    server.start('[quota]\nsandboxes = 1\n[highest]\nttl = "2m"\n[caps]\nupload = "100K"')
    with pytest.raises(SandboxException, match="ttl to be at most 2m"):
        Sandbox.create(timeout=121)
    sandbox = Sandbox.create(timeout=120)
    with pytest.raises(SandboxException, match="ttl to be at most 2m"):
        sandbox.set_timeout(121)
    with pytest.raises(e2b.RateLimitException, match="1 sandboxes already"):
        Sandbox.create(timeout=60)
    for options in ({}, {"gzip": True}):
        sandbox.files.write("file", bytes(90_000), **options)
        with pytest.raises(SandboxException, match="larger than 100K"):
            sandbox.files.write("file", bytes(200_000), **options)
        assert sandbox.files.get_info("file").size == 90_000


@since_2_31
def test_a_quota_of_memory_counts_what_is_held(server):
    server.start('[defaults]\nmemory = "100M"\n[quota]\nmemory = "250M"')
    first = Sandbox.create(memory_mb=200)
    assert first.get_info().memory_mb == 200
    [refused] = first.fork()
    assert isinstance(refused, e2b.RateLimitException)
    first.pause(mode="filesystem")
    Sandbox.create()
    with pytest.raises(e2b.RateLimitException, match="quota of memory"):
        first.connect(retries=0)
    assert first.get_info().state == "paused"


def test_an_operators_token_of_any_spelling_works(server, monkeypatch):
    server.variables["BELLJAR_TOKEN"] = "any-Word"
    server.start()
    monkeypatch.setenv("E2B_VALIDATE_API_KEY", "false")
    assert sh(Sandbox.create(api_key="any-Word"), "echo in") == "in"
