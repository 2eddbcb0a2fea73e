import asyncio
import os
import threading
from pathlib import Path

import pytest
from support import PATIENCE, STUBBORN, Tree

import sbx
from sbx import aio


def test_runs_overlap():
    async def main():
        os.mkfifo("meet")
        options = {"shell": True, "capture_output": True, "text": True, "timeout": PATIENCE}
        return await asyncio.gather(
            aio.run("cat meet", **options),
            aio.run("echo met >meet", **options),
            aio.run_python("result = x + 1", {"x": 1}),
        )

    reader, _, snippet = asyncio.run(main())
    assert (reader.stdout, snippet.result) == ("met\n", 2)


def test_check_and_escalation(outside):
    command = ["touch", outside / "x"]
    with pytest.raises(sbx.CalledProcessError):
        asyncio.run(aio.run(command, check=True, stderr=sbx.PIPE))
    manager = sbx.Manager(approver=lambda _: True)
    asyncio.run(aio.run(command, policy=manager, escalate=True, stderr=sbx.PIPE))
    assert (outside / "x").exists()


def test_streaming():
    async def main():
        cat = await aio.create_subprocess_exec("cat", stdin=sbx.PIPE, stdout=sbx.PIPE)
        async with cat:
            cat.stdin.write(b"one\n")
            assert await cat.stdout.readline() == b"one\n"
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(cat.wait(), 0.01)
            data = os.urandom(1 << 20)
            return data, await asyncio.gather(cat.wait(), cat.wait(), cat.communicate(data))

    data, answers = asyncio.run(main())
    assert answers == [0, 0, (data, None)]


async def in_run():
    await aio.run(STUBBORN, shell=True)


async def in_block():
    async with await aio.create_subprocess_exec("sh", "-c", STUBBORN) as process:
        await process.wait()


async def in_communicate():
    process = await aio.create_subprocess_exec("sh", "-c", STUBBORN, stdout=sbx.PIPE)
    await process.communicate()


@pytest.mark.parametrize("work", [in_run, in_block, in_communicate])
def test_cancellation_ends_the_tree(work):
    async def main(tree):
        task = asyncio.create_task(work())
        await asyncio.to_thread(tree.wait_until_up)
        # Again and again, so that the clean-up is cancelled too.
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled()
        tree.assert_ended()

    with Tree() as tree:
        asyncio.run(main(tree))


def test_a_task_cancelled_during_approval_runs_nothing():
    asked, answer = threading.Event(), threading.Event()

    def approver(_):
        asked.set()
        return answer.wait(PATIENCE)

    async def main():
        manager = sbx.Manager(approver=approver)
        task = asyncio.create_task(aio.run(["touch", "ran"], policy=manager, preference="forbid"))
        assert await asyncio.to_thread(asked.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        answer.set()

    asyncio.run(main())
    assert not Path("ran").exists()


def test_check_raises_on_a_cut():
    policy = sbx.Policy(limits={"output": "1K"})
    with pytest.raises(sbx.TruncatedError):
        asyncio.run(aio.run(["seq", "9999"], policy=policy, capture_output=True, check=True))
    with pytest.raises(sbx.TruncatedError):
        asyncio.run(aio.run_python("print('.' * 9999)", policy=policy, check=True))


def test_events_and_a_terminal(outside):
    script = "stty -echo; touch ../outside/x 2>&-; read line; stty size; touch ../outside/y 2>&-"

    async def main():
        process = await aio.create_subprocess_exec("sh", "-c", script, terminal=(24, 80))
        async with process:
            waiting = asyncio.create_task(process.wait())
            targets = []
            async for event in process.events():
                if not targets:
                    process.resize(50, 132)
                    process.stdin.write(b"\n")
                targets.append(event.target)
            assert await process.stdout.read() == b"50 132\r\n"
            assert await waiting == 1
        return targets

    assert asyncio.run(asyncio.wait_for(main(), PATIENCE)) == [f"{outside}/x", f"{outside}/y"]
