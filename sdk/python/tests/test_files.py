import io
import os
import tarfile
from pathlib import Path

import pytest
from support import refused

from belljar_sdk import Sandbox
from belljar_sdk._archive import unpack


def test_files_are_written_read_moved_and_removed(sandbox: Sandbox) -> None:
    files, name = sandbox.files, "a b/é?&#%+.txt"
    files.write(name, "\ufeffone", mode=0o600)
    files.write(Path(name), iter([b" two"]), append=True)
    assert files.read_text(name) == "one two" and files.read(name, offset=7) == b"two"
    assert files.stat(name).mode == 0o600
    with refused("ALREADY_EXISTS"):
        files.write(name, "", create_new=True)
    files.copy("a b", "copy")
    files.mkdir("made")
    files.rename("copy", "made/moved")
    files.remove("a b", recursive=True)
    assert [(it.name, it.kind) for it in files.list()] == [("made", "directory")]
    assert files.real_path("made/../x") == "/workspace/x"
    with refused("NOT_FOUND"):
        files.read(name)


def test_a_large_file_passes_in_pieces(sandbox: Sandbox) -> None:
    data = os.urandom(3 << 20)
    sandbox.files.write("large", io.BytesIO(data))
    pieces = list(sandbox.files.stream("large"))
    assert b"".join(pieces) == data and len(pieces) > 1


@pytest.mark.parametrize("content", [Path("a"), {"a": 1}, io.StringIO("a"), 3, None, ["a"]])
def test_what_is_no_content_leaves_a_file_alone(sandbox: Sandbox, content: bytes) -> None:
    sandbox.files.write("kept", "text")
    with refused("INVALID_ARGUMENT", "content is"):
        sandbox.files.write("kept", content)
    assert sandbox.files.read("kept") == b"text"


def test_a_folder_goes_in_and_comes_back_without_what_leads_out(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    source, copy, data = tmp_path / "source", tmp_path / "copy", os.urandom(1 << 20)
    (source / "deep/empty").mkdir(parents=True)
    (source / "deep/é").write_bytes(data)
    sandbox.folders.upload(source, "-in")
    script = """cd ./-in; chmod 755 deep/é; ln deep/é hard; ln -s ../hard deep/near; mkfifo pipe
        ln -s /etc/passwd absolute; ln -s ../.. deep/far; ln -s near/../.. deep/late"""
    assert sandbox.run(script).stderr == ""
    left_out = sandbox.folders.download("-in", copy)
    assert sorted(left_out) == ["absolute", "deep/far", "deep/late", "pipe"]
    assert (copy / "deep/near").read_bytes() == data and (copy / "deep/empty").is_dir()
    assert os.access(copy / "hard", os.X_OK)
    with refused("ALREADY_EXISTS"):
        sandbox.folders.download("-in", copy)
    with refused("IO_ERROR", "absent"):
        sandbox.folders.download("absent", tmp_path / "other")
    with refused("IO_ERROR", "Read-only"):
        sandbox.folders.upload(source, "/usr/new")


def test_a_link_with_several_names_is_left_out(sandbox: Sandbox, tmp_path: Path) -> None:
    script = "mkdir d; cd d; touch file; ln -s file a; ln -P a b; ln -P a c; ln -s / x; ln -P x y"
    assert sandbox.run(script).stderr == ""
    assert sorted(sandbox.folders.download("d", tmp_path / "d")) == ["a", "b", "c", "x", "y"]
    assert os.listdir(tmp_path / "d") == ["file"]


def test_a_false_archive_writes_nothing_outside_its_folder(tmp_path: Path) -> None:
    def archive(*entries: tuple[str, bytes, str]) -> io.BytesIO:
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
            for name, kind, target in entries:
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname, entry.mode = kind, target, 0o4755
                tar.addfile(entry)
        return file

    file, link, hard = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
    (tmp_path / "secret").touch()
    outside = [("../out", file, ""), (f"{tmp_path}/out", file, ""), ("hard", hard, "../secret")]
    assert len(unpack(archive(*outside, ("program", file, "")), tmp_path / "a")) == 3
    assert (tmp_path / "a/program").stat().st_mode & 0o4100 == 0o100
    with pytest.raises(FileExistsError):
        unpack(archive(("here", link, "."), ("here/up", link, "..")), tmp_path / "b")
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "secret"]
    assert not (tmp_path / "b/up").is_symlink()
