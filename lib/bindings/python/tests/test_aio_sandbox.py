import asyncio
import os
import signal
import sys
import threading

import pytest
from support import BACKGROUND, PATIENCE, SERVER, STUBBORN, Tree, own_network

import sbx
from sbx import aio


def complete(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


async def cancel(task):
    """Again and again, so that the clean-up is cancelled too."""
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()


def test_commands_overlap_and_the_block_ends_them():
    async def main(tree):
        os.mkfifo("meet")
        options = {"shell": True, "capture_output": True, "text": True}
        async with aio.Sandbox(sbx.Policy(limits={"kill_delay": "50ms"})) as box:
            reader, _, snippet, _ = await asyncio.gather(
                box.run("cat meet", **options),
                box.run("echo met >meet", **options),
                box.run_python("result = x + 1", {"x": 1}),
                box.run(BACKGROUND, **options),
            )
            await asyncio.to_thread(tree.wait_until_up)
        tree.assert_ended()
        assert (reader.stdout, snippet.result) == ("met\n", 2)

    with Tree() as tree:
        complete(main(tree))


def test_cancelling_a_task_ends_only_its_command():
    async def main(tree):
        async with aio.Sandbox(sbx.Policy(limits={"kill_delay": "10m"})) as box:
            other = await box.create_subprocess_exec("cat", stdin=sbx.PIPE, stdout=sbx.PIPE)
            task = asyncio.create_task(box.run(STUBBORN, shell=True))
            await asyncio.to_thread(tree.wait_until_up)
            await cancel(task)
            tree.assert_ended()
            assert await other.communicate(b"spared") == (b"spared", None)

    with Tree() as tree:
        complete(main(tree))


def test_cancelling_the_block_kills_the_sandbox():
    async def work():
        async with aio.Sandbox(sbx.Policy(limits={"kill_delay": "10m"})) as box:
            await box.run(BACKGROUND, shell=True)
            started.set()
            await asyncio.Event().wait()

    async def main(tree):
        task = asyncio.create_task(work())
        await started.wait()
        await asyncio.to_thread(tree.wait_until_up)
        await cancel(task)
        tree.assert_ended()

    started = asyncio.Event()
    with Tree() as tree:
        complete(main(tree))


def test_a_cancelled_start_leaves_nothing(named):
    async def main():
        task = asyncio.create_task(aio.Sandbox(name=named).start())
        await asyncio.sleep(0)
        await cancel(task)
        assert await aio.list_sandboxes() == []

    complete(main())


def test_the_loop_runs_while_the_sandbox_stops():
    script = "trap 'echo term; read line; exit' TERM; echo up; while :; do sleep 0.1; done"

    async def main():
        box = await aio.Sandbox(sbx.Policy(limits={"kill_delay": "30s"})).start()
        pipes = {"stdin": sbx.PIPE, "stdout": sbx.PIPE, "stderr": sbx.DEVNULL}
        async with await box.create_subprocess_exec("sh", "-c", script, **pipes) as process:
            assert await process.stdout.readline() == b"up\n"
            stopping = asyncio.create_task(box.stop())
            assert await process.stdout.readline() == b"term\n"
            assert not stopping.done()
            process.stdin.write(b"\n")
            await stopping
        assert process.returncode != -signal.SIGKILL

    complete(main())


def test_a_named_one_is_used_off_the_loop(named, outside, monkeypatch):
    calls = {}

    def watch(name):
        function = getattr(sbx._ffi.lib, f"sbx_sandbox_{name}")

        def watched(*arguments):
            calls.setdefault(name, set()).add(threading.current_thread())
            return function(*arguments)

        monkeypatch.setattr(sbx._ffi.lib, f"sbx_sandbox_{name}", watched)

    async def main():
        box = aio.Sandbox(sbx.Policy(ports=["0:3000"]), name=named)
        with pytest.raises(sbx.Error, match="not been started"):
            await box.run(["true"])
        async with box:
            assert (await box.run(["touch", outside / "x"], stderr=sbx.PIPE)).denied
        with pytest.raises(RuntimeError, match="once"):
            await box.start()
        async with await aio.Sandbox.open(named) as box:
            assert await aio.list_sandboxes() == [await box.status()]
            await box.grant(f"write={outside}/")
            await box.run(["touch", outside / "x"], check=True)
            assert await box.host_port(3000)
            await box.stop()

    names = {"start", "open", "transform", "grant", "host_port", "json", "list_json", "stop"}
    for name in names:
        watch(name)
    complete(main())
    assert calls.keys() == names
    assert threading.current_thread() not in set().union(*calls.values())


@own_network
def test_a_server_on_a_terminal():
    async def main():
        async with aio.Sandbox(sbx.Policy(ports=["0:3000"])) as box:
            script = 'stty -echo; echo up; read line; stty size; exec "$0" -c "$1"'
            command = "sh", "-c", script, sys.executable, SERVER
            async with await box.create_subprocess_exec(*command, terminal=(24, 80)) as server:
                assert await server.stdout.readline() == b"up\r\n"
                server.resize(50, 132)
                server.stdin.write(b"\n")
                assert await server.stdout.readline() == b"50 132\r\n"
                async for event in server.events():
                    if isinstance(event, sbx.Listen):
                        reader, writer = await asyncio.open_connection("127.0.0.1", event.host_port)
                        assert await reader.read() == b"hello"
                        writer.close()
                        server.stdin.write(b"\x03")
                assert await server.wait() == -signal.SIGINT

    complete(main())
