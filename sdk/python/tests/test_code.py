import threading

from pydantic import BaseModel
from support import refused

from belljar_sdk import HostTool, Sandbox


class Stock(BaseModel):
    left: int


def stock(item: str, shelf: int = 1) -> Stock:
    """How many of an item are left."""
    return Stock(left=len(item) * shelf)


def test_a_function_is_a_tool_with_its_own_types(sandbox: Sandbox) -> None:
    logs: list[str] = []
    program = "console.log('asking'); return await external_stock({ item: 'jar', shelf: 2 })"
    assert sandbox.code.run(program, tools=[stock], on_log=logs.append).result == {"left": 6}
    assert logs == ["asking"]
    wrong = sandbox.code.run("return await external_stock({ item: 3 })", tools=[stock])
    assert wrong.error and "item" in wrong.error.message
    declared = sandbox.code.declarations(tools=[stock], sandbox_tools=False)
    assert all(it in declared for it in ("How many of an item", "shelf?: number", "left: number"))
    assert "read_file" not in declared
    with refused("INVALID_ARGUMENT", "has no name"):
        sandbox.code.run("", tools=[lambda: 1])


def test_tools_run_at_once_and_may_be_async(sandbox: Sandbox) -> None:
    meeting = threading.Barrier(2, timeout=60)

    async def meet() -> int:
        return meeting.wait()

    program = "return (await Promise.all([external_meet({}), external_meet({})])).sort()"
    assert sandbox.code.run(program, tools=[meet]).result == [0, 1]


def test_a_tool_that_fails_is_the_programs_to_catch(sandbox: Sandbox) -> None:
    tools = [HostTool("divide", lambda it: 1 / it), HostTool("opaque", lambda _: object())]
    program = """const why = (call) => call.catch((error) => error.message);
        return [await why(external_divide(0)), await why(external_opaque()), await external_divide(2)]"""
    first, second, third = sandbox.code.run(program, tools=tools).result
    assert "division by zero" in first and "JSON cannot carry" in second and third == 0.5


def test_the_sandboxs_own_tools_serve_programs_models_and_mcp(sandbox: Sandbox) -> None:
    assert "write_file" in [tool.name for tool in sandbox.tools.list().tools]
    assert not sandbox.tools.call("write_file", {"path": "a", "content": "text"}).is_error
    program = "return (await external_read_file({ path: 'a' })).content"
    assert sandbox.code.run(program).result == "text"
    assert not sandbox.code.run(program, sandbox_tools=False).success
    assert sandbox.tools.mcp({"jsonrpc": "2.0", "id": 1, "method": "ping"})["result"] == {}
