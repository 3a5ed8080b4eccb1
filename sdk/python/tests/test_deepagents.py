from collections.abc import Iterator
from importlib.metadata import version

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from belljar_sdk import Sandbox
from belljar_sdk.deepagents import BelljarSandbox

IS_NEWER_THAN_THE_SUITE = not version("deepagents").startswith("0.6.")
# From 0.7, the framework's own `write` overwrites, and its `glob` gives files by absolute paths.
OUTDATED = {
    "test_write_existing_file_fails",
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_with_directories",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_question_mark",
}


class TestConformance(SandboxIntegrationTests):
    @pytest.fixture(autouse=True)
    def outdated(self, request: pytest.FixtureRequest) -> None:
        if IS_NEWER_THAN_THE_SUITE and request.node.name in OUTDATED:
            request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError))

    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls) -> Iterator[BelljarSandbox]:
        with Sandbox() as sandbox:
            yield BelljarSandbox(sandbox)


def test_a_model_sees_errors_in_their_place_and_why_a_command_ended(sandbox: Sandbox) -> None:
    backend = BelljarSandbox(sandbox)
    assert backend.execute("echo a; echo b >&2; echo c").output == "a\nb\nc\n"
    assert "yntax error" in backend.execute("if then").output
    assert backend.execute("yes | head -c 2000000").truncated
    slow = backend.execute("sleep 600", timeout=1)
    assert slow.exit_code == 124 and "timed_out" in slow.output
    assert backend.download_files(["/tmp"])[0].error == "is_directory"


@pytest.mark.skipif(not IS_NEWER_THAN_THE_SUITE, reason="the suite covers this release")
def test_a_write_overwrites_and_a_glob_gives_absolute_paths(sandbox: Sandbox) -> None:
    backend = BelljarSandbox(sandbox)
    for text in ("first", "second"):
        assert backend.write("/workspace/a.txt", text).error is None
    assert sandbox.files.read("a.txt") == b"second"
    matches = backend.glob("?.txt", "/workspace").matches or []
    assert [it["path"] for it in matches] == ["/workspace/a.txt"]
