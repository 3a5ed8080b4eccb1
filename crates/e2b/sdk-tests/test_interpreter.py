import base64
import threading

import e2b
import pytest
from conftest import Blocking, eventually

interpreter = pytest.importorskip("e2b_code_interpreter", reason="it needs a later e2b than 2.31")


@pytest.fixture
def sandbox(is_async, loop):
    return (Blocking(interpreter.AsyncSandbox, loop) if is_async else interpreter.Sandbox).create()


def test_cells_share_state_and_give_output_errors_and_values(sandbox):
    sandbox.files.write("data.txt", "6")
    heard = []
    code = "import os, sys; x = int(open('data.txt').read()); print(os.environ['A'] + '\\u2028.')"
    first = sandbox.run_code(code, envs={"A": "a"}, on_stdout=lambda it: heard.append(it.line))
    assert ("".join(heard), first.logs.stdout, first.error) == ("a\u2028.\n", heard, None)
    second = sandbox.run_code("print('oops', file=sys.stderr); x * 7")
    assert (second.text, "".join(second.logs.stderr)) == ("42", "oops\n")
    assert second.execution_count == first.execution_count + 1
    error = sandbox.run_code("def divide(): x / 0\ndivide()").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "divide()" in error.traceback
    with pytest.raises(e2b.SandboxException, match="python"):
        sandbox.run_code("1", language="java")


def test_contexts_are_apart_and_can_be_restarted_and_removed(sandbox):
    context = sandbox.create_code_context(cwd="/tmp")
    assert (context.language, context.cwd) == ("python", "/tmp")
    assert sandbox.run_code("import os; x = 1; os.getcwd()", context=context).text == "'/tmp'"
    assert sandbox.run_code("x").error.name == "NameError"
    assert context.id in [it.id for it in sandbox.list_code_contexts()]
    sandbox.restart_code_context(context)
    assert sandbox.run_code("x", context=context).error.name == "NameError"
    sandbox.remove_code_context(context)
    with pytest.raises(e2b.NotFoundException):
        sandbox.run_code("1", context=context)


def test_plots_tables_and_javascript():
    sandbox = interpreter.Sandbox.create()
    plot = sandbox.run_code("import matplotlib.pyplot as plt; plt.plot([1, 4]); plt.show()")
    assert base64.b64decode(plot.results[0].png).startswith(b"\x89PNG")
    [table] = sandbox.run_code("import pandas; pandas.DataFrame({'a': [1, 2]})").results
    assert table.data == {"a": [1, 2]} and "<table" in table.html
    sandbox.run_code("const n: number = 6", language="ts")
    assert sandbox.run_code("n * 7", language="javascript").text == "42"


def test_a_timeout_interrupts_a_cell_and_a_pause_keeps_state_and_a_kill_is_an_error():
    sandbox = interpreter.Sandbox.create()
    sandbox.run_code("import time; x = 1")
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("time.sleep(1000)", timeout=1)
    sandbox.pause()
    assert sandbox.connect().run_code("x").text == "1"

    def kill():
        eventually(lambda: sandbox.files.exists("began"))
        sandbox.kill()

    killer = threading.Thread(target=kill)
    killer.start()
    with pytest.raises(e2b.SandboxException, match="killed"):
        sandbox.run_code("open('began', 'w'); time.sleep(1000)")
    killer.join()
