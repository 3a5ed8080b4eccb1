import datetime

import e2b
import pytest
from conftest import OPERATOR, eventually, sh, since_2_31
from e2b import NotFoundException, SandboxException, SandboxQuery, SandboxState


def ids(pages):
    found = []
    while pages.has_next:
        found.append([item.sandbox_id for item in pages.next_items()])
    return found


def test_base_needs_no_set_up_and_nothing_leads_to_e2b(server, Sandbox, monkeypatch):
    sandbox = Sandbox.create(envs={"GREETING": "it's $me"}, metadata={"a": "b"}, timeout=100)
    said = sh(sandbox, 'shopt -q login_shell && echo "$(whoami) $HOME $PWD $GREETING"')
    assert said == "user /home/user /home/user it's $me"
    info = Sandbox.get_info(sandbox.sandbox_id)
    assert (info.template_id, info.metadata, info.state) == ("base", {"a": "b"}, "running")
    assert round((info.end_at - info.started_at).total_seconds()) == 100
    assert info.allow_internet_access is False
    monkeypatch.delenv("E2B_DOMAIN")
    for each in (sandbox, Sandbox.connect(sandbox.sandbox_id)):
        assert each.get_host(80) == f"80-{sandbox.sandbox_id}.localhost:{server.port}"
        assert each.envd_api_url == server.url
        assert each.download_url("a").startswith(server.url + "/files?")
        assert each.is_running()


def test_a_killed_sandbox_is_gone(server, Sandbox, sandbox):
    waiting = sandbox.commands.run("sleep 1000", background=True)
    assert sandbox.kill() is True
    assert (sandbox.kill(), sandbox.is_running(), server.folders()) == (False, False, [])
    for call in (waiting.wait, lambda: sh(sandbox, "true"), lambda: sandbox.files.read("a")):
        with pytest.raises(SandboxException, match="sandbox was not found"):
            call()
    with pytest.raises(NotFoundException):
        Sandbox.connect(sandbox.sandbox_id)


def test_a_list_is_filtered_and_paged(Sandbox):
    odd = {"team & key": "50% = ü+,"}
    made = [Sandbox.create(metadata=odd | {"n": str(n)}).sandbox_id for n in range(3)]
    other = Sandbox.create()
    other.pause()
    assert ids(Sandbox.list(SandboxQuery(metadata=odd), limit=2)) == [made[:0:-1], made[:1]]
    assert ids(Sandbox.list(SandboxQuery(metadata=odd | {"n": "1"}))) == [[made[1]]]
    assert ids(Sandbox.list(SandboxQuery(state=[SandboxState.PAUSED]))) == [[other.sandbox_id]]
    assert len(ids(Sandbox.list(SandboxQuery(state=list(SandboxState))))[0]) == 4


@since_2_31
def test_a_list_is_ordered_and_bounded_in_time():
    first, second = e2b.Sandbox.create(), e2b.Sandbox.create()
    assert ids(e2b.Sandbox.list(order="asc", limit=1)) == [[first.sandbox_id], [second.sandbox_id]]
    since = second.get_info().started_at.astimezone(datetime.timezone(datetime.timedelta(hours=-5)))
    assert ids(e2b.Sandbox.list(SandboxQuery(started_after=since))) == [[second.sandbox_id]]
    assert ids(e2b.Sandbox.list(SandboxQuery(template="other"))) == [[]]


def test_a_timeout_can_be_moved_and_removes_the_sandbox_unasked(server, Sandbox, sandbox):
    before = sandbox.get_info().end_at
    Sandbox.connect(sandbox.sandbox_id, timeout=10)
    assert sandbox.get_info().end_at == before
    sandbox.set_timeout(1000)
    assert sandbox.get_info().end_at > before
    sandbox.set_timeout(1)
    eventually(lambda: not server.folders())
    assert not sandbox.is_running()


def test_a_pause_keeps_processes_and_only_a_connect_ends_it(Sandbox, sandbox):
    process = sandbox.commands.run("sleep 1000", background=True)
    assert sandbox.pause() is not False
    assert (sandbox.get_info().state, sandbox.is_running()) == ("paused", False)
    assert sandbox.pause() is not True
    with pytest.raises(SandboxException, match="it is paused"):
        sh(sandbox, "true")
    again = Sandbox.connect(sandbox.sandbox_id)
    assert again.get_info().state == "running"
    assert sh(again, f"cat /proc/{process.pid}/comm") in ("sleep", "bash")


def test_a_timeout_can_pause_and_traffic_resume(Sandbox):
    sandbox = Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    process = sandbox.commands.run("sleep 1000", background=True)
    sandbox.set_timeout(1)
    eventually(lambda: sandbox.get_info().state == "paused")
    assert [it.pid for it in sandbox.commands.list()] == [process.pid]
    assert sandbox.get_info().state == "running"


@since_2_31
def test_a_pause_of_files_alone_ends_processes_and_lasts_for_its_retention(server, sandbox):
    sandbox.files.write("kept", "text")
    for mode, resume in (("filesystem", "restore"), ("full", "reboot")):
        sandbox.commands.run("sleep 1000", background=True)
        sandbox.pause(mode=mode)
        sandbox.connect(on_resume=resume)
        assert (sandbox.commands.list(), sandbox.files.read("kept")) == ([], "text")
    sandbox.set_paused_retention(1)
    sandbox.pause()
    eventually(lambda: not server.folders())


def test_sandboxes_their_tokens_and_their_timeouts_outlast_the_server(server):
    sandbox, doomed = e2b.Sandbox.create(), e2b.Sandbox.create()
    process = sandbox.commands.run("read line; echo got $line", background=True, stdin=True)
    sandbox.files.write("file", "text")
    doomed.set_timeout(1)
    server.start(port=server.port)
    eventually(lambda: len(server.folders()) == 1)
    assert server.fetch(sandbox.download_url("file")) == (200, b"text")
    joined = sandbox.commands.connect(process.pid)
    sandbox.commands.send_stdin(process.pid, "it\n")
    assert joined.wait().stdout == "got it\n"


def test_a_snapshot_is_a_template(Sandbox):
    sandbox = Sandbox.create(envs={"KEPT": "yes"})
    sandbox.files.write("note", "first")
    unnamed, named = sandbox.create_snapshot(), sandbox.create_snapshot(name="mine")
    sandbox.files.write("note", "second")
    assert sandbox.create_snapshot(name="mine").snapshot_id == named.snapshot_id
    for snapshot, note in ((unnamed, "first"), (named, "second")):
        copy = Sandbox.create(snapshot.snapshot_id)
        assert sh(copy, "echo $(whoami) $PWD $KEPT $(cat note)") == f"user /home/user yes {note}"
    pages = sandbox.list_snapshots(limit=1)
    listed = [it.snapshot_id for it in pages.next_items() + pages.next_items()]
    assert (listed, pages.has_next) == ([named.snapshot_id, unnamed.snapshot_id], False)
    assert copy.list_snapshots().next_items() == []
    assert [Sandbox.delete_snapshot(named.snapshot_id) for _ in range(2)] == [True, False]
    assert copy.files.read("note") == "second"


@since_2_31
def test_forks_are_apart_and_leave_no_snapshot(Sandbox, sandbox):
    sandbox.files.write("note", "shared")
    one, two = sandbox.fork(count=2)
    one.files.write("note", "own")
    assert [it.files.read("note") for it in (sandbox, one, two)] == ["shared", "own", "shared"]
    assert Sandbox.list_snapshots().next_items() == []


@since_2_31
def test_a_repeated_request_makes_one_sandbox(server):
    first, again = (e2b.Sandbox.create(idempotency_key="key") for _ in range(2))
    assert (again.sandbox_id, sh(again, "echo hi")) == (first.sandbox_id, "hi")
    with pytest.raises(SandboxException, match="other options"):
        e2b.Sandbox.create(idempotency_key="key", timeout=9)
    other = e2b.Sandbox.create(idempotency_key="key", api_key=OPERATOR)
    assert other.sandbox_id != first.sandbox_id


def test_metrics_show_what_is_used(sandbox):
    sandbox.commands.run("head -c 5M /dev/urandom >big")
    sandbox.commands.run("while :; do :; done", background=True)
    eventually(lambda: sandbox.get_metrics()[0].cpu_used_pct > 0)
    eventually(lambda: sandbox.get_metrics()[0].disk_used >= 5 << 20)
    [now] = sandbox.get_metrics()
    assert 0 < now.mem_used < now.mem_total and now.disk_total == 10 << 30 and now.cpu_count > 0
    assert sandbox.get_metrics(end=datetime.datetime(2020, 1, 1)) == []


def test_a_template_is_an_image_that_the_policy_allows(server, Sandbox):
    with pytest.raises(SandboxException, match="policy does not allow image"):
        Sandbox.create("localhost/small")
    server.load_shell_image("localhost/small")
    server.start('[choices]\nimage = ["localhost/small"]')
    sandbox = Sandbox.create("localhost/small")
    sandbox.files.write("/etc/added", "text", user="root")
    assert sh(sandbox, "echo $PWD $(</etc/added); [ ! -e /usr/bin/python3 ]") == "/home/user text"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"network": {"deny_out": ["192.0.2.1"]}}, "denying some addresses"),
        ({"network": {"allow_out": ["192.0.2.0/24"]}}, "range of addresses"),
        ({"network": {"mask_request_host": "example.com"}}, "maskRequestHost"),
        (
            {"network": {"rules": {"example.com": [{"transform": {"headers": {"a": "b"}}}]}}},
            "rules",
        ),
        ({"volume_mounts": {"/data": "shared"}}, "volumeMounts"),
        ({"mcp": {"time": {}}}, "mcp"),
    ],
)
def test_what_is_not_supported_is_named_and_makes_nothing(server, options, named):
    with pytest.raises(SandboxException, match=f"does not support .*{named}"):
        e2b.Sandbox.create(**options)
    assert server.folders() == []


def test_templates_are_not_built():
    assert (e2b.Template.exists("base"), e2b.Template.exists("absent")) == (True, False)
    with pytest.raises(Exception, match="does not support building"):
        e2b.Template.build(e2b.Template().from_template("base"), "mine")
