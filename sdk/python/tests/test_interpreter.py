import os
from base64 import b64decode
from collections.abc import Iterator

import pytest
from support import KERNELS, refused

from belljar_sdk import Sandbox


@pytest.fixture(scope="module")
def box() -> Iterator[Sandbox]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{KERNELS}:{os.environ['PATH']}")
        sandbox = Sandbox()
        sandbox.start()
    with sandbox:
        yield sandbox


def test_cells_share_state_and_give_rich_results(box: Sandbox) -> None:
    assert box.interpreter.run("x = 6; print(x)").stdout == "6\n"
    assert box.interpreter.run("x * 7").results[0].text == "42"
    failed = box.interpreter.run("1 / 0")
    assert failed.error and failed.error.name == "ZeroDivisionError"
    shown = "display({'image/png': 'AAEC', 'application/json': {'a': 1}}, raw=True)"
    (result,) = box.interpreter.run(shown).results
    assert (b64decode(result.png or ""), result.json_) == (b"\0\1\2", {"a": 1})


def test_a_context_is_streamed_interrupted_restarted_and_removed(box: Sandbox) -> None:
    interpreter = box.interpreter
    context = interpreter.create_context(cwd="/tmp").id
    assert context in [it.id for it in interpreter.contexts()]
    lines = interpreter.stream(
        "import time; print(1, flush=True); time.sleep(600)", context=context
    )
    assert next(lines).type == "stdout"
    interpreter.interrupt(context)
    *_, last = lines
    assert last.type == "ended" and last.status == "interrupted"
    assert interpreter.run("print(time)", context=context).status == "ok"
    interpreter.restart(context)
    assert interpreter.run("print(time)", context=context).status == "error"
    interpreter.remove(context)
    with refused("NOT_FOUND"):
        interpreter.run("1", context=context)
