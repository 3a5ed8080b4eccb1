import e2b
import pytest
from conftest import eventually, sh, since_2_31
from e2b import CommandExitException, InvalidArgumentException, PtySize, TimeoutException


def test_a_command_gives_its_output_as_it_comes_and_its_status(sandbox):
    out, errors = [], []
    with pytest.raises(CommandExitException) as failure:
        script = "echo $A $PWD ü; echo oops >&2; exit 3"
        options = {"on_stdout": out.append, "on_stderr": errors.append}
        sandbox.commands.run(script, envs={"A": "a"}, cwd="/tmp", **options)
    ended = failure.value
    assert (ended.exit_code, ended.error) == (3, "exit status 3")
    assert (ended.stdout, ended.stderr) == ("".join(out), "".join(errors))
    assert (ended.stdout, ended.stderr) == ("a /tmp ü\n", "oops\n")
    assert sh(sandbox, "seq 300000").split() == [str(n + 1) for n in range(300000)]
    assert sh(sandbox, "cat; echo no input") == "no input"
    with pytest.raises(InvalidArgumentException, match="/absent"):
        sh(sandbox, "true", cwd="/absent")


def test_root_is_root_and_other_users_are_refused(sandbox):
    assert sh(sandbox, "whoami; echo made >by-root", user="root") == "root"
    assert sh(sandbox, "whoami; cat by-root", user="user") == "user\nmade"
    with pytest.raises(InvalidArgumentException, match="no user"):
        sh(sandbox, "true", user="absent")


def test_a_timeout_ends_the_process(sandbox):
    with pytest.raises(TimeoutException):
        sh(sandbox, "sleep 1000", timeout=0.5)
    eventually(lambda: sandbox.commands.list() == [])


def test_a_background_process_has_its_real_pid_and_can_be_killed(sandbox):
    process = sandbox.commands.run("echo $$ >pid; sleep 1000", background=True, cwd="/home/user")
    eventually(lambda: sh(sandbox, "cat pid || true") == str(process.pid))
    [listed] = sandbox.commands.list()
    assert (listed.pid, listed.cmd, listed.cwd) == (process.pid, "/bin/bash", "/home/user")
    assert list(listed.args) == ["-l", "-c", "echo $$ >pid; sleep 1000"]
    assert (process.kill(), sandbox.commands.list()) == (True, [])
    assert sandbox.commands.kill(process.pid) is False
    with pytest.raises(CommandExitException) as failure:
        process.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: SIGKILL")


def test_a_process_outlasts_its_client_and_takes_input_from_the_next(Sandbox, sandbox):
    first = sandbox.commands.run("echo early; touch ready; cat", background=True, stdin=True)
    eventually(lambda: sandbox.files.exists("ready"))
    first.disconnect()
    commands = Sandbox.connect(sandbox.sandbox_id).commands
    second = commands.connect(first.pid)
    commands.send_stdin(first.pid, "late\n")
    commands.close_stdin(first.pid)
    assert second.wait().stdout == "late\n"
    with pytest.raises(e2b.NotFoundException):
        commands.connect(first.pid)


def test_input_for_a_closed_stdin_is_an_error(sandbox):
    process = sandbox.commands.run("sleep 1000", background=True)
    with pytest.raises(e2b.SandboxException, match="no open stdin"):
        sandbox.commands.send_stdin(process.pid, "lost")


@since_2_31
def test_input_can_be_streamed(sandbox, is_async):
    process = sandbox.commands.run("wc -c", background=True, stdin=True)
    pieces = ["ü", b"\xff" * 300_000]
    if is_async:
        stream = sandbox.commands.stream_input(process.pid)
        for piece in pieces:
            stream.send(piece)
        stream.close()
    else:
        sandbox.commands.stream_input(process.pid, pieces)
    process.close_stdin()
    assert process.wait().stdout == "300002\n"


def test_a_terminal_is_typed_at_resized_rejoined_and_killed(sandbox, is_async):
    screen = []
    on_start = {"on_data": screen.append} if is_async else {}
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), **on_start)
    terminal.disconnect()
    terminal = sandbox.pty.connect(terminal.pid, **on_start)
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(terminal.pid, b"echo is $(stty size) $TERM; exit 0\n")
    terminal.wait(**({} if is_async else {"on_pty": screen.append}))
    assert b"is 30 100 xterm-256color\r\n" in b"".join(screen)
    another = sandbox.pty.create(PtySize(rows=24, cols=80), **on_start)
    assert [sandbox.pty.kill(another.pid) for _ in range(2)] == [True, False]


def test_output_that_was_lost_is_an_error(server):
    server.start('[defaults]\nlog-size = "4K"')
    sandbox = e2b.Sandbox.create()
    assert len(sh(sandbox, "printf %04000d 0")) == 4000
    with pytest.raises(e2b.SandboxException, match="not read in time"):
        sh(sandbox, "head -c 20M /dev/zero")
