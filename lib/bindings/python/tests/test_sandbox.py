import os
import pickle
import pty
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from support import BACKGROUND, PATIENCE, SERVER, STUBBORN, Tree, own_network

import sbx

TEXT = {"shell": True, "capture_output": True, "text": True, "timeout": PATIENCE}


def delay(kill_delay):
    return sbx.Policy(limits={"kill_delay": kill_delay})


def test_each_command_has_its_own_context_and_result(outside):
    os.mkdir("sub")
    with sbx.Sandbox() as box:
        assert box.name is None
        first = box.run("pwd; echo $X; cat", cwd="sub", extra_env={"X": "1"}, input="in", **TEXT)
        assert first.stdout == f"{os.getcwd()}/sub\n1\nin"
        denied = box.run("touch ../outside/x", **TEXT)
        assert [denial.target for denial in denied.denials] == [f"{outside}/x"]
        last = box.run("pwd; echo $X", **TEXT)
        assert (last.stdout, last.denials) == (f"{os.getcwd()}\n\n", ())
        with pytest.raises(sbx.CalledProcessError):
            box.run(["false"], check=True)


def test_the_block_ends_with_sigterm():
    script = "trap 'touch tidied; exit' TERM; echo up; while :; do sleep 0.1; done"
    with sbx.Sandbox(delay("1m")) as box:
        process = box.Popen(script, shell=True, stdout=sbx.PIPE, stderr=sbx.DEVNULL)
        assert process.stdout.readline() == b"up\n"
    with process:
        assert Path("tidied").exists()
    assert process.result.outcome == "cancelled"


@pytest.mark.parametrize("how", ["block", "exception", "interrupt", "stop", "close", "collection"])
def test_the_background_lives_until_the_sandbox_ends(how):
    with Tree() as tree:
        box = sbx.Sandbox(delay("50ms" if how in ("block", "exception", "stop") else "10m"))
        box.run(BACKGROUND, **TEXT)
        tree.wait_until_up()
        status = box.status()
        assert (status["commands"], status["background"]) == (0, 1)
        if how == "block":
            with box:
                pass
        elif how in ("exception", "interrupt"):
            kind = ZeroDivisionError if how == "exception" else KeyboardInterrupt
            with pytest.raises(kind), box:
                raise kind
        elif how == "collection":
            del box
        else:
            getattr(box, how)()
        tree.assert_ended()


@pytest.mark.parametrize("end", [sbx.Sandbox.stop, sbx.Sandbox.close])
def test_an_ended_sandbox_runs_nothing(end):
    with sbx.Sandbox() as box:
        end(box)
        box.stop()
        for use in box.status, lambda: box.run(["touch", "ran"]), lambda: box.grant("write=."):
            with pytest.raises(sbx.Error, match="has ended"):
                use()
    assert not Path("ran").exists()


def test_a_process_keeps_its_sandbox():
    process = sbx.Sandbox().Popen(["cat"], stdin=sbx.PIPE, stdout=sbx.PIPE)
    assert process.communicate(b"still here", PATIENCE) == (b"still here", None)


@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_it_ends_with_the_interpreter(ending):
    code = f"import os, sbx; box = sbx.Sandbox(); box.run({BACKGROUND!r}, shell=True); input()\n"
    host = [sys.executable, "-c", code + ending]
    with Tree() as tree, subprocess.Popen(host, stdin=sbx.PIPE) as process:
        tree.wait_until_up()
        process.communicate(b"\n", PATIENCE)
        tree.wait_until_ended()


FORKING = """
import os, sys, sbx
with sbx.Sandbox() as box, box.Popen(["cat"], stdin=sbx.PIPE, stdout=sbx.PIPE) as cat:
    if not os.fork():
        box.run(["echo", "fork"])
        {}
    else:
        os.wait()
        box.run(["echo", "host"])
        print(cat.communicate(b"cat")[0].decode(), cat.returncode)
"""


@pytest.mark.parametrize("leave", ["pass", "sys.exit()", "box.close()"])
def test_a_fork_does_not_end_it(leave):
    host = [sys.executable, "-c", FORKING.format(leave)]
    assert subprocess.check_output(host, timeout=PATIENCE) == b"fork\nhost\ncat 0\n"


@pytest.mark.parametrize("how", ["timeout", "kill", "terminate", "exception", "collection"])
def test_ending_a_command_spares_the_others(how):
    policy = delay("50ms" if how in ("timeout", "terminate") else "10m")
    with Tree() as tree, sbx.Sandbox(policy) as box:
        other = box.Popen(["cat"], stdin=sbx.PIPE, stdout=sbx.PIPE)
        if how == "timeout":
            with pytest.raises(sbx.TimeoutExpired):
                box.run(STUBBORN, shell=True, timeout=0.1)
            tree.wait_until_ended()
        else:
            process = box.Popen(STUBBORN, shell=True)
            tree.wait_until_up()
            if how == "exception":
                with pytest.raises(ZeroDivisionError), process:
                    raise ZeroDivisionError
            elif how == "collection":
                del process
            else:
                getattr(process, how)()
                assert process.wait(PATIENCE) == -signal.SIGKILL
            tree.assert_ended()
        assert other.communicate(b"spared", PATIENCE) == (b"spared", None)


def test_threads_share_one_that_an_ended_thread_started():
    with ThreadPoolExecutor(1) as pool:
        box = pool.submit(sbx.Sandbox).result()
    with box, ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda n: box.run(f"echo {n}", **TEXT).stdout, range(64))
        assert list(outputs) == [f"{n}\n" for n in range(64)]


@pytest.mark.parametrize("end", [sbx.Sandbox.stop, sbx.Sandbox.close])
def test_it_can_end_while_threads_use_it(end):
    busy = threading.Barrier(5)

    def work():
        box.run(["true"])
        busy.wait(PATIENCE)
        with pytest.raises(sbx.Error, match=r"sandbox (has ended|is stopping)"):
            while box.status():
                box.run(["true"])

    with sbx.Sandbox() as box, ThreadPoolExecutor(6) as pool:
        tasks = [pool.submit(work) for _ in range(4)]
        busy.wait(PATIENCE)
        for task in pool.submit(end, box), pool.submit(end, box), *tasks:
            task.result(PATIENCE)


def test_a_request_that_is_never_read_says_that_the_sandbox_has_ended():
    with sbx.Sandbox() as box, ThreadPoolExecutor(2) as pool:
        supervisor = box.status()["pid"]
        os.kill(supervisor, signal.SIGSTOP)
        tasks = [pool.submit(box.run, ["true"]), pool.submit(box.grant, "write=.")]
        wait(tasks, 0.2)
        os.kill(supervisor, signal.SIGKILL)
        for task in tasks:
            with pytest.raises(sbx.Error, match="sandbox has ended"):
                task.result(PATIENCE)


def test_a_long_result_outlasts_the_block():
    with Tree() as tree, ThreadPoolExecutor(1) as pool:
        with sbx.Sandbox() as box:
            script = "head -c 8000000 /dev/zero; exec >alive; echo up; exec sleep 120"
            running = pool.submit(box.run, script, **TEXT)
            tree.wait_until_up()
        assert (running.result().outcome, len(running.result().stdout)) == ("cancelled", 8000000)


def test_nothing_is_left_open():
    def cycle():
        with sbx.Sandbox() as box:
            box.run("true", **TEXT)
        return box, sorted(os.listdir("/dev/fd"))

    assert cycle()[1] == cycle()[1]


def test_a_grant_reaches_a_running_process(outside):
    script = "touch ../outside/x 2>&-; read line; touch ../outside/x"
    with sbx.Sandbox() as box, box.Popen(script, shell=True, stdin=sbx.PIPE) as process:
        assert next(process.events()).grant == f"write={outside}/"
        assert not (outside / "x").exists()
        box.grant(f"write={outside}/")
        assert box.status()["grants"] == [f"write={outside}/"]
        with pytest.raises(sbx.PolicyError, match="nonsense"):
            box.grant("nonsense=1")
        process.communicate(b"\n", PATIENCE)
    assert (outside / "x").exists()


@own_network
def test_a_server_is_reached_from_the_host_and_from_later_commands():
    client = "import socket; result = socket.create_connection(('127.0.0.1', 3000)).recv(9)"
    with sbx.Sandbox(sbx.Policy(ports=["0:3000"])) as box:
        server = box.Popen([sys.executable, "-c", SERVER])
        listen = next(event for event in server.events() if isinstance(event, sbx.Listen))
        assert (listen.port, listen.host_port) == (3000, box.host_port(3000))
        with socket.create_connection(("127.0.0.1", listen.host_port), PATIENCE) as connection:
            assert connection.recv(9) == b"hello"
        assert box.run_python(client, check=True).result == b"hello"
        with pytest.raises(sbx.Error, match="ports=3001"):
            box.host_port(3001)
        with pytest.raises(ValueError, match="no port"):
            box.host_port(3000 + (1 << 32))


def test_a_named_one_lasts_until_it_is_stopped(named, monkeypatch):
    assert sbx.list_sandboxes() == []
    monkeypatch.setenv("OF_THE_STARTER", "1")
    policy = sbx.Policy(limits={"kill_delay": "50ms"}, env={"set": {"STATED": "1"}})
    with Tree() as tree:
        with sbx.Sandbox(policy, name=named) as box:
            box.run(BACKGROUND, **TEXT)
            replaced = box.run(["/usr/bin/env"], env={"A": "b"}, capture_output=True).stdout
        tree.wait_until_up()
        with pytest.raises(sbx.Error, match="closed"):
            box.status()
        with pytest.raises(sbx.RefusedError, match=named):
            sbx.Sandbox(name=named)
        monkeypatch.delenv("OF_THE_STARTER")
        with sbx.Sandbox.open(named) as box:
            assert (box.name, sbx.list_sandboxes()) == (named, [box.status()])
            assert box.run("echo $OF_THE_STARTER", **TEXT).stdout == "1\n"
            assert box.run(["/usr/bin/env"], env={"A": "b"}, capture_output=True).stdout == replaced
            assert b"STARTER" not in replaced
            assert {b"A=b", b"STATED=1"} <= set(replaced.split())
            assert tree.is_alive()
            box.stop()
        tree.assert_ended()
    assert sbx.list_sandboxes() == []
    with pytest.raises(sbx.Error, match=named):
        sbx.Sandbox.open(named)


def test_what_one_command_cannot_have_is_refused(outside):
    command = ["touch", "ran"]
    with sbx.Sandbox(sbx.Manager(approver=lambda _: True)) as box:
        for kind, options in [
            (TypeError, {"policy": sbx.Policy()}),
            (ValueError, {"escalate": True}),
            (sbx.UnsupportedError, {"grants": [f"write={outside}/"]}),
            (sbx.UnsupportedError, {"mounts": [sbx.Mount(outside, "there")]}),
            (sbx.RefusedError, {"preference": "forbid"}),
        ]:
            with pytest.raises(kind, match="sandbox"):
                box.run(command, **options)
        with pytest.raises(ValueError, match="preset"):
            box.run_python("open('ran', 'w')", preset="low")
        with pytest.raises(TypeError, match="name"):
            pickle.dumps(box)
    assert not Path("ran").exists()
    with pytest.raises(sbx.Error, match="name"):
        sbx.Sandbox(name="../x")


def test_a_snippet_has_the_sandbox_s_policy(outside):
    with sbx.Sandbox() as box:
        assert box.run_python("open('made', 'w'); result = x + 1", {"x": 1}).result == 2
        denied = box.run_python("open('../outside/x', 'w')")
    assert Path("made").exists()
    assert (denied.success, denied.denials[-1].target) == (False, f"{outside}/x")


def test_a_terminal_is_resized_and_takes_ctrl_c():
    script = "stty -echo; stty size; read line; stty size; exec cat"
    with sbx.Sandbox() as box, box.Popen(script, shell=True, terminal=(24, 80), bufsize=0) as shell:
        assert shell.stdout.readline() == b"24 80\r\n"
        shell.resize(50, 132)
        shell.stdin.write(b"\n")
        assert shell.stdout.readline() == b"50 132\r\n"
        shell.stdin.write(b"\x03")
        assert shell.wait(PATIENCE) == -signal.SIGINT


ON_A_TERMINAL = """
import asyncio, os, signal, sys, sbx, sbx.aio
os.login_tty(os.dup(0))
signal.alarm(60)
script = "test -t 0 && echo out; echo err >&2; seq 3000"
with sbx.Sandbox() as box:
    box.run(script, shell=True)
    print("between", flush=True)
    box.Popen(script, shell=True, stdout=sys.stdout).wait()
    print(box.run(script, shell=True, stdout=sbx.PIPE).stdout[:3], flush=True)
async def main():
    async with sbx.aio.Sandbox() as box:
        await box.run(script, shell=True)
        print("end", flush=True)
asyncio.run(main())
"""


def test_output_reaches_the_host_s_terminal():
    master, slave = pty.openpty()
    output = b""
    with subprocess.Popen([sys.executable, "-c", ON_A_TERMINAL], stdin=slave) as host:
        os.close(slave)
        with pytest.raises((OSError, EOFError)), open(master, "rb", 0) as terminal:
            while data := terminal.read(4096):
                output += data
            raise EOFError
    each = ["out", "err", *map(str, range(1, 3001))]
    expected = [*each, "between", *each, "err", "b'out'", *each, "end"]
    assert (output.decode().split(), host.returncode) == (expected, 0)
