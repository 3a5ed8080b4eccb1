"""The blocking client is generated from the async one, so these cover only what differs."""

import asyncio
import io
import os
from collections.abc import AsyncIterator
from pathlib import Path

import pytest
from support import TOKEN, Server, eventually, listed, processes_with, unique_sleep

from belljar_sdk import AsyncBelljar, AsyncSandbox


@pytest.fixture
async def box() -> AsyncIterator[AsyncSandbox]:
    async with AsyncSandbox() as made:
        yield made


async def test_many_first_calls_share_one_sandbox_and_run_at_once() -> None:
    sandbox = AsyncSandbox()
    script = "mktemp -p .; until [ $(ls | wc -l) = 8 ]; do sleep 0.05; done"
    results = await asyncio.gather(*(sandbox.run(script) for _ in range(8)))
    assert {it.exit_code for it in results} == {0}
    await sandbox.close()
    assert sandbox.name not in listed()


async def test_cancelling_ends_a_command(box: AsyncSandbox) -> None:
    sleep = unique_sleep()

    async def stream() -> object:
        return [event async for event in box.stream(sleep)]

    async def interact() -> object:
        async with box.interact(sleep) as child:
            return await child.wait()

    for work in (box.run(sleep), stream(), interact()):
        task = asyncio.create_task(work)
        await asyncio.to_thread(eventually, lambda: processes_with(sleep))
        task.cancel()
        await asyncio.to_thread(eventually, lambda: not processes_with(sleep))
        assert task.cancelled()


async def test_a_cancelled_making_leaves_nothing_on_a_shared_server(server: Server) -> None:
    async with AsyncBelljar(server.url, token=TOKEN) as belljar:
        sandbox = belljar.temporary()
        entering = asyncio.create_task(sandbox.__aenter__())
        await asyncio.sleep(0)
        entering.cancel()
        async for event in belljar.events(follow=True):
            if event.sandbox == sandbox.name and event.kind == "removed":
                break
        assert entering.cancelled()


async def test_streams_pass_both_ways_at_once(box: AsyncSandbox, tmp_path: Path) -> None:
    data = os.urandom(4 << 20)
    await box.files.write("a/first", io.BytesIO(data))
    await box.files.write("a/second", box.files.stream("a/first"))
    await box.folders.download("a", tmp_path)
    await box.folders.upload(tmp_path, "b")
    assert await box.files.read("b/second") == data
    async with box.interact("cat") as child:

        async def feed() -> None:
            await child.write(data)
            await child.close_stdin()

        feeding = asyncio.create_task(feed())
        assert b"".join([chunk.data async for chunk in child]) == data
        await feeding


async def test_a_tool_is_cancelled_when_its_program_ends(box: AsyncSandbox) -> None:
    began, cancelled = asyncio.Event(), asyncio.Event()

    async def endless() -> None:
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async def after_it() -> str:
        await began.wait()
        return "done"

    def blocking(text: str) -> str:
        return text.upper()

    program = """const first = await Promise.race([external_endless({}), external_after_it({})]);
        return await external_blocking({ text: first })"""
    assert (await box.code.run(program, tools=[endless, after_it, blocking])).result == "DONE"
    await cancelled.wait()
