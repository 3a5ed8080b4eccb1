import e2b
import pytest
from conftest import eventually, sh

ALL = ["0.0.0.0/0"]


def reached(sandbox, hosts):
    script = "curl -sf -m 20 http://{} >/dev/null && echo yes || true"
    return [host for host in hosts if sh(sandbox, script.format(host))]


def test_rules_choose_among_the_hosts_that_the_policy_allows(server, Sandbox, site):
    usual, extra, barred = hosts = [site(), site(), site()]
    server.start(f'[allow]\nhosts = ["{extra}"]\n[defaults]\nallow-host = ["{usual}"]')
    assert reached(Sandbox.create(), hosts) == [usual]
    assert reached(Sandbox.create(allow_internet_access=False), hosts) == []
    with pytest.raises(e2b.SandboxException, match="policy does not allow"):
        Sandbox.create(network={"allow_out": [barred]})
    sandbox = Sandbox.create(network={"allow_out": [extra], "deny_out": ALL})
    assert reached(sandbox, hosts) == sandbox.get_info().network["allow_out"] == [extra]
    for rules, expected in [
        ({"allow_out": [extra]}, [usual, extra]),
        ({}, [usual]),
        ({"allow_out": [extra], "deny_out": ALL}, [extra]),
        ({"allow_internet_access": False}, []),
    ]:
        sandbox.update_network(rules)
        assert reached(sandbox, hosts) == expected
    with pytest.raises(e2b.SandboxException, match="policy does not allow"):
        sandbox.update_network({"allow_out": [extra, barred]})
    assert reached(sandbox, hosts) == []


def test_the_hosts_network_can_be_given_up_only_at_the_start(server, site):
    hosts = [site()]
    server.start('[defaults]\nnetwork = "host"')
    assert reached(e2b.Sandbox.create(allow_internet_access=False), hosts) == []
    sandbox = e2b.Sandbox.create()
    assert (reached(sandbox, hosts), sandbox.get_info().allow_internet_access) == (hosts, True)
    with pytest.raises(e2b.SandboxException, match="does not support narrowing"):
        sandbox.update_network({"deny_out": ALL})


def serve(sandbox):
    sandbox.files.write("page", "hello")
    sandbox.commands.run("python3 -m http.server 8000", background=True)
    eventually(lambda: reached(sandbox, ["localhost:8000"]))
    return f"http://{sandbox.get_host(8000)}/page"


def test_get_host_leads_to_a_port_while_the_sandbox_runs(server, sandbox):
    url = serve(sandbox)
    assert server.fetch(url) == (200, b"hello")
    sandbox.pause()
    assert (server.fetch(url)[0], sandbox.get_info().state) == (502, "paused")
    sandbox.kill()
    assert server.fetch(url)[0] == 502


def test_a_private_port_needs_the_traffic_token_which_runs_nothing(server):
    token = server.token("acme")
    sandbox = e2b.Sandbox.create(network={"allow_public_traffic": False}, api_key=token)
    url, key = serve(sandbox), {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
    assert server.fetch(url, headers=key) == (200, b"hello")
    assert server.fetch(url)[0] == 403
    assert server.fetch(url, headers={"E2B-Traffic-Access-Token": "0"})[0] == 403
    named = key | {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": key[next(iter(key))]}
    assert server.fetch(f"{server.url}/files?path=page", headers=named)[0] == 401
    assert server.fetch(f"{server.url}/execute", "POST", '{"code": "1"}', named)[0] == 401
    server.belljar("token", "revoke", token)
    assert server.fetch(url, headers=key)[0] == 403
