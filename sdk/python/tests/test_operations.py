import io
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import WEB_SERVER, cli, get, listed, refused

from belljar_sdk import Belljar, Sandbox


def test_a_named_sandbox_goes_through_its_life(belljar: Belljar) -> None:
    sandbox = belljar.create("life", label={"team": "a"})
    with refused("ALREADY_EXISTS"):
        belljar.create("life")
    assert belljar.get_or_create("life")[1] is False
    assert [it.name for it in belljar.list(label="team=a")] == ["life"]
    assert sandbox.update(label={"team": "b"}).labels["team"] == "b"
    assert sandbox.pause().paused and not sandbox.resume().paused
    assert sandbox.extend("1h").expires_at_ms
    assert (sandbox.stop().state, sandbox.start().state) == ("stopped", "running")
    assert "life" in [it.name for it in belljar.overview()]
    assert "paused" in [it.kind for it in belljar.events() if it.sandbox == "life"]
    sandbox.remove()
    with refused("NOT_FOUND"):
        sandbox.inspect()


def test_events_are_followed_from_a_cursor(sandbox: Sandbox) -> None:
    *_, last = sandbox.events()
    sandbox.run(["echo", "a\u2028b"])
    event = next(sandbox.events(after=last.cursor, follow=True))
    assert event.kind == "command" and event.command == ["echo", "a\u2028b"]


def test_a_checkpoint_is_restored_and_forked(belljar: Belljar, sandbox: Sandbox) -> None:
    sandbox.files.write("a", "saved")
    assert sandbox.checkpoint("point").sandbox == sandbox.name
    sandbox.files.write("a", "later")
    with belljar.temporary(from_="point") as fork:
        assert fork.files.read("a") == b"saved"
    kept = sandbox.restore("point").kept_as
    assert sandbox.files.read("a") == b"saved"
    belljar.remove_checkpoint("point")
    assert [it.name for it in belljar.checkpoints()] == [kept]
    belljar.remove_checkpoints(kept)
    assert belljar.checkpoints() == []


def test_changes_are_reviewed_applied_and_undone(belljar: Belljar, repository: Path) -> None:
    notes = repository / "notes.txt"
    with belljar.temporary(workspace=repository, overlay=True) as sandbox:
        changes = sandbox.changes
        sandbox.run("echo second >notes.txt; touch other")
        assert [(it.path, it.insertions) for it in changes.list(path=["notes.txt"], stat=True)] == [
            ("notes.txt", 1)
        ]
        with refused("INVALID_ARGUMENT"):
            changes.list(path=[])
        assert b"+second" in changes.patch() and changes.hunks().hunks
        assert changes.file("notes.txt", "old") == notes.read_bytes() == b"first\n"
        changes.discard(paths=["other"])
        assert len(changes.apply(expect=changes.digest()).applied) == 1
        assert notes.read_text() == "second\n"
        changes.undo()
        assert notes.read_text() == "first\n"
        (repository / "new").touch()
        assert "new" in [it.path for it in changes.sync().received]
        sandbox.run("git -c user.name=t -c user.email=t@example.com commit --allow-empty -m own")
        assert [it.subject for it in changes.commits()] == ["own"]
        assert changes.fetch()
        changes.discard()


def test_unapplied_changes_keep_a_temporary_sandbox(tmp_path: Path) -> None:
    with pytest.warns(match="was kept"), Sandbox(workspace=tmp_path, overlay=True) as sandbox:
        sandbox.run("touch work")
    assert sandbox.name in listed()
    cli("apply", sandbox.name)
    assert (tmp_path / "work").exists()


def test_a_new_setting_is_a_notice(belljar: Belljar, tmp_path: Path) -> None:
    with belljar.temporary(workspace=tmp_path) as sandbox:
        sandbox.run("touch .envrc")
        assert ".envrc" in sandbox.notices()[0]


def test_a_session_commits_and_pushes(belljar: Belljar, repository: Path) -> None:
    sandbox = belljar.sandbox("session")
    started = sandbox.session.start(
        repository, branch="fix", author={"name": "t", "email": "t@example.com"}
    )
    assert started.created
    sandbox.files.write("notes.txt", "fixed")
    assert sandbox.session.status().dirty and sandbox.session.commit("Fix").committed
    assert sandbox.session.push().pushed and sandbox.session.fetch().ahead == 0
    assert subprocess.check_output(["git", "-C", repository, "show", "fix:notes.txt"]) == b"fixed"
    assert not sandbox.session.sync().updated
    assert sandbox.session.retire(delete=True).deleted


def test_an_app_is_deployed_and_rolled_back(belljar: Belljar, tmp_path: Path) -> None:
    app = belljar.sandbox("app").app
    first = app.deploy(WEB_SERVER, folder=tmp_path, options={"env": {"A": "b"}})
    app.deploy(WEB_SERVER.replace("hi", "ho"), folder=tmp_path)
    assert get(first.url).text == "ho\n"
    assert app.rollback().url == app.restart().url == first.url
    assert get(first.url).text == "hi\n"
    assert app.stop().state == app.status().state == "stopped"


def test_a_worker_is_uploaded_and_relaunched(belljar: Belljar) -> None:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("sent"))
    sandbox, upload = belljar.sandbox("workers"), belljar.upload(archive.getvalue())
    workers = sandbox.workers
    workers.deploy("one", "ls; cat", upload=upload, input=b"\xff")
    workers.wait("one")
    workers.relaunch("one", "two")
    assert workers.wait("two").exit_code == workers.status("one").exit_code == 0
    assert b"".join(it.data for it in sandbox.processes.get("two").logs()) == b"sent\n\xff"
    workers.deploy("slow", "sleep 600", upload=upload)
    assert workers.cancel("slow").state == "cancelled" and len(workers.list()) == 3


def test_a_port_is_published_and_closed(sandbox: Sandbox) -> None:
    sandbox.processes.spawn(WEB_SERVER).wait(for_port=8000)
    assert get(sandbox.ports.publish(8000).url).text == "hi\n"
    sandbox.ports.close(8000)
    assert sandbox.ports.list() == []


def test_hosts_are_allowed_and_denied(belljar: Belljar) -> None:
    with belljar.temporary(ask=True) as sandbox:
        sandbox.hosts.allow("a.example.com", "b.example.com")
        sandbox.hosts.deny("a.example.com")
        assert sandbox.inspect().options["allow_host"] == ["b.example.com"]
        assert sandbox.hosts.waiting() == []


def test_an_image_is_known_by_a_name_that_has_slashes(belljar: Belljar, tmp_path: Path) -> None:
    name = "localhost/team/empty:1"
    (tmp_path / "Dockerfile").write_text("FROM scratch\nENV A=b\n")
    cli("image", "build", "-t", name, tmp_path)
    assert belljar.image(name).config.env == ["A=b"]
    assert [it.name for it in belljar.images()] == [name]
    belljar.remove_image(name)
    with refused("NOT_FOUND", "is not pulled"):
        belljar.pull_image(name)
