import datetime
import io
import urllib.parse

import e2b
import pytest
from conftest import eventually, sh
from e2b import FileType, InvalidArgumentException, NotFoundException

ALL_BYTES = bytes(range(256)) * 12_000


def test_what_is_written_is_read_back_exactly(sandbox):
    files = sandbox.files
    written = files.write('a folder/ü & "it\'s" 100%.txt', "\ufeffone\r\ntwo")
    assert (written.name, written.type) == ('ü & "it\'s" 100%.txt', FileType.FILE)
    assert written.path == f"/home/user/a folder/{written.name}"
    assert files.read(written.path) == "\ufeffone\r\ntwo"
    ways = [{}, {"use_octet_stream": True}, {"gzip": True}, {"user": "root"}]
    for index, options in enumerate(ways):
        for data in (ALL_BYTES, b""):
            files.write(f"~/{index}", data, **options)
            assert files.read(str(index), format="bytes") == data
    files.write("/tmp/streamed", io.BytesIO(ALL_BYTES))
    assert files.read("/tmp/streamed", format="bytes", gzip=True) == ALL_BYTES
    several = files.write_files([{"path": f"many/{n}", "data": str(n)} for n in range(3)])
    assert [it.path for it in several] == [f"/home/user/many/{n}" for n in range(3)]
    assert sh(sandbox, "cat many/*") == "012"


def test_a_file_is_read_as_a_stream():
    files = e2b.Sandbox.create().files
    files.write("big", ALL_BYTES)
    assert b"".join(files.read("big", format="stream")) == ALL_BYTES


def test_a_failed_file_call_names_its_cause(sandbox):
    files = sandbox.files
    for call in (files.read, files.get_info, files.list, lambda it: files.rename(it, "b/c")):
        with pytest.raises(NotFoundException, match="/home/user/absent"):
            call("absent")
    assert not files.exists("b")
    with pytest.raises(InvalidArgumentException, match="Is a directory"):
        files.read("/tmp")
    with pytest.raises(e2b.SandboxException, match="Read-only|Permission denied"):
        files.write("/usr/added", "text", user="root")
    with pytest.raises(e2b.SandboxException, match="does not support .*other users"):
        files.write("a", "text", user="nobody")
    with pytest.raises(e2b.TemplateException, match="metadata"):
        files.write("a", "text", metadata={"a": "b"})


def test_paths_are_described_and_listed(sandbox):
    sh(sandbox, "mkdir -p top/a/deep; printf 12345 >top/b; chmod 640 top/b; ln -s a top/link")
    sh(sandbox, "touch -d 2020-02-03T04:05:06Z top/b")
    info = sandbox.files.get_info("top/../top/b")
    assert (info.name, info.path, info.type) == ("b", "/home/user/top/b", FileType.FILE)
    assert (info.size, info.mode, info.permissions) == (5, 0o640, "-rw-r-----")
    assert (info.owner, info.group) == ("user", "user")
    assert info.modified_time.replace(tzinfo=None) == datetime.datetime(2020, 2, 3, 4, 5, 6)
    assert sandbox.files.get_info("top/link").symlink_target == "/home/user/top/a"
    assert [it.name for it in sandbox.files.list("top")] == ["a", "b", "link"]
    assert [it.name for it in sandbox.files.list("top", depth=9)] == ["a", "deep", "b", "link"]


def test_paths_are_made_moved_and_removed(sandbox):
    files = sandbox.files
    assert [files.make_dir("one/two") for _ in range(2)] == [True, False]
    files.write("one/two/file", "text")
    with pytest.raises(InvalidArgumentException, match="not a folder"):
        files.make_dir("one/two/file")
    assert files.rename("one", "new/one").type == FileType.DIR
    assert files.rename("new/one", "/tmp/one").path == "/tmp/one"
    files.rename("/tmp/one/two/file", "file")
    assert sh(sandbox, "find /tmp/one new; cat file") == "/tmp/one\n/tmp/one/two\nnew\ntext"
    files.remove("/tmp/one")
    files.remove("/tmp/one")
    assert (files.exists("/tmp/one"), files.exists("file")) == (False, True)


def test_a_watcher_hears_of_changes(sandbox, is_async):
    events = []
    sandbox.files.make_dir("top/deep")
    named = {"on_event": events.append} if is_async else {}
    watcher = sandbox.files.watch_dir("top", recursive=True, **named)

    def heard():
        events.extend([] if is_async else watcher.get_new_events())
        return [(event.name, event.type.value) for event in events]

    sandbox.files.write("top/deep/a", "text")
    eventually(lambda: ("deep/a", "write") in heard())
    sh(sandbox, "cd top; chmod 600 deep/a; mv deep/a b; rm b")
    eventually(lambda: ("b", "remove") in heard())
    of_a = [("deep/a", kind) for kind in ("create", "write", "chmod", "rename")]
    assert heard() == [*of_a, ("b", "create"), ("b", "remove")]
    watcher.stop()
    with pytest.raises(NotFoundException):
        sandbox.files.watch_dir("absent", **named)


def test_a_signed_url_does_only_what_was_signed(server, Sandbox, sandbox):
    other = Sandbox.create()
    other.files.write("a b", "the other's")
    upload = sandbox.upload_url("a b", use_signature_expiration=100)
    part = '--x\r\nContent-Disposition: form-data; name="file"; filename="else"\r\n\r\nmine\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=x"}
    assert server.fetch(upload, "POST", part + "--x--\r\n", kind)[0] == 200
    assert server.fetch(upload, "POST", part * 2 + "--x--\r\n", kind)[0] == 413
    assert not sandbox.files.exists("else")
    download = sandbox.download_url("a b")
    assert server.fetch(download) == (200, b"mine")
    assert server.fetch(other.download_url("a b", user="root")) == (200, b"the other's")
    expiry = urllib.parse.parse_qs(upload)["signature_expiration"][0]
    for method, url in [
        ("GET", upload),
        ("POST", download),
        ("POST", upload.replace(expiry, expiry + "0")),
        ("GET", download.replace("a%20b", ".npmrc")),
        ("GET", download.split("&signature")[0]),
        ("GET", sandbox.download_url("a b", use_signature_expiration=-5)),
    ]:
        assert server.fetch(url, method)[0] == 401, url
    for url in (download + "&path=.npmrc", download.replace("?", "?path=.npmrc&")):
        assert b"prefix" not in server.fetch(url)[1]
