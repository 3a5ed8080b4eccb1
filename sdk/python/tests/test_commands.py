import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import eventually, processes_with, refused, unique_sleep

from belljar_sdk import Child, Sandbox


def read_until(child: Child, wanted: str) -> None:
    seen = ""
    assert any(wanted in (seen := seen + chunk.text) for chunk in child), seen


def test_a_command_that_fails_is_a_result(sandbox: Sandbox) -> None:
    result = sandbox.run("echo $A; pwd >&2; exit 3", env={"A": "b"}, cwd=Path("/tmp"))
    assert (result.stdout, result.stderr, result.exit_code) == ("b\n", "/tmp\n", 3)
    assert result.hints == []
    assert sandbox.run("sleep 600", timeout=0.05).state == "timed_out"


def test_arguments_and_input_arrive_as_they_are(sandbox: Sandbox) -> None:
    text, data = "$(x) 'é' \x85\u2028", bytes(range(256))
    assert sandbox.run(["printf", "%s", text, Path("a b")]).stdout == text + "a b"
    assert sandbox.run("cat", input=text).stdout == text
    assert sandbox.run("cat", input=text.encode()).stdout == text
    assert sandbox.run("cat", input=data, text=False).stdout == data


def test_a_wrong_option_is_named(sandbox: Sandbox) -> None:
    with refused("INVALID_ARGUMENT", "timeuot"):
        sandbox.run("true", timeuot=1)  # type: ignore[call-overload]
    with refused("INVALID_ARGUMENT", "folow"):
        list(sandbox.events(folow=True))  # type: ignore[call-arg]
    with refused("INVALID_ARGUMENT", "JSON cannot carry"):
        sandbox.run("true", timeout=float("nan"))
    with refused("INVALID_ARGUMENT", "not a name"):
        sandbox.processes.get("..").inspect()


def test_a_stream_keeps_a_character_that_two_chunks_share(sandbox: Sandbox) -> None:
    script = r"printf '\303'; until [ -e go ]; do sleep 0.01; done; printf '\251'; exit 4"
    events = sandbox.stream(script)
    started, first = next(events), next(events)
    sandbox.files.write("go", "")
    second, ended = events
    assert started.type == "started" and ended.type == "ended" and ended.exit_code == 4
    assert first.type == "output" and (first.data, first.text) == (b"\xc3", "")
    assert second.type == "output" and (second.data, second.text) == (b"\xa9", "é")


def test_letting_go_ends_a_stream_and_a_child(sandbox: Sandbox) -> None:
    sleep = unique_sleep()
    for _ in sandbox.stream(sleep):
        eventually(lambda: processes_with(sleep))
        break
    eventually(lambda: not processes_with(sleep))
    with sandbox.interact(sleep):
        eventually(lambda: processes_with(sleep))
    eventually(lambda: not processes_with(sleep))


def test_a_terminal_is_typed_in_resized_and_signalled(sandbox: Sandbox) -> None:
    script = "trap 'exit 7' USR1; while read line; do stty size; done"
    with sandbox.interact(script, terminal={"rows": 24, "columns": 80}) as child:
        child.write("\n")
        read_until(child, "24 80")
        child.resize(50, 120)
        child.write("\n")
        read_until(child, "50 120")
        child.signal("SIGUSR1")
        assert child.wait().exit_code == 7
        with refused("CONFLICT"):
            child.write("\n")


def test_much_input_and_output_pass_at_once(sandbox: Sandbox) -> None:
    data = os.urandom(8 << 20)
    with sandbox.interact("cat") as child, ThreadPoolExecutor() as pool:
        output = pool.submit(lambda: b"".join(chunk.data for chunk in child))
        child.write(data)
        child.close_stdin()
        assert output.result() == data


def test_unread_output_holds_up_no_wait_or_kill_and_is_counted(sandbox: Sandbox) -> None:
    with sandbox.interact("head -c 4000000 /dev/zero") as child:
        assert child.wait().exit_code == 0
        chunks = list(child)
    assert sum(len(it.data) for it in chunks) <= 1 << 20
    assert sum(len(it.data) + it.dropped_bytes for it in chunks) == 4_000_000
    with sandbox.interact("yes") as child:
        read_until(child, "y")
        assert child.kill().state == "cancelled"


def test_a_background_process_outlasts_its_readers(sandbox: Sandbox) -> None:
    job = sandbox.processes.spawn("cat; echo done; sleep 600", stdin=True)
    job.write("in\n", close=True)
    assert job.wait(for_text="done").state == "running"
    assert next(job.logs(follow=True)).text.startswith("in")
    assert "".join(it.text for it in job.logs(stdout_offset=3)) == "done\n"
    assert job.id in [it.id for it in sandbox.processes.list()]
    assert job.kill().state == job.inspect().state == "cancelled"


def test_leaving_an_attached_terminal_leaves_it_running(sandbox: Sandbox) -> None:
    script = "while read line; do stty size; done"
    job = sandbox.processes.spawn(script, stdin=True, terminal={"rows": 10, "columns": 40})
    with sandbox.processes.attach(rows=20, columns=60) as child:
        child.write("\n")
        read_until(child, "20 60")
    job.resize(30, 70)
    job.write("\n")
    job.wait(for_text="30 70")
    job.signal("SIGKILL")
    assert job.wait().signal == "SIGKILL"
