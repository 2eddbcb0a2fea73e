import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, STUBBORN, Tree

import sbx

PIPES = {"stdin": sbx.PIPE, "stdout": sbx.PIPE, "stderr": sbx.PIPE}


def test_a_conversation():
    with sbx.Popen(["cat"], text=True, bufsize=1, **PIPES) as cat:
        for line in "one\n", "two\n":
            cat.stdin.write(line)
            assert cat.stdout.readline() == line
        assert cat.poll() is None
    assert (cat.returncode, cat.result.outcome) == (0, "exited")


def test_communicate_moves_more_than_a_pipe_holds():
    data = os.urandom(1 << 21)
    process = sbx.Popen("cat; echo done >&2", shell=True, **PIPES)
    assert process.communicate(data) == (data, b"done\n")
    assert sbx.Popen(["true"], stdin=sbx.PIPE).communicate(data) == (None, None)


def test_communicate_keeps_what_was_read_ahead():
    process = sbx.Popen(["printf", r"a\nb\n"], stdout=sbx.PIPE, text=True)
    assert process.stdout.readline() == "a\n"
    assert process.communicate() == ("b\n", None)


def test_a_wait_can_time_out_and_resume():
    os.mkfifo("go")
    process = sbx.Popen("cat; cat go", shell=True, text=True, **PIPES)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.01)
    with pytest.raises(subprocess.TimeoutExpired):
        process.communicate("first ", 0.05)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(subprocess.run, "printf second >go", shell=True, timeout=PATIENCE)
        assert process.communicate(timeout=PATIENCE) == ("first second", "")


def test_a_pipeline_sees_the_end_of_its_input():
    with (
        sbx.Popen(["cat"], stdin=sbx.PIPE, stdout=sbx.PIPE) as last,
        sbx.Popen(["echo", "through"], stdout=last.stdin),
    ):
        assert last.communicate(timeout=PATIENCE) == (b"through\n", None)


def test_denials_are_in_the_result(outside):
    with sbx.Popen(["touch", outside / "x"], stderr=sbx.DEVNULL) as process:
        pass
    assert [denial.target for denial in process.result.denials] == [str(outside / "x")]


def test_a_signal_reaches_the_command_while_threads_wait():
    with sbx.Popen(["sleep", "120"]) as process, ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(process.wait, PATIENCE) for _ in range(3)]
        process.send_signal(signal.SIGUSR1)
        assert [wait.result() for wait in waits] == [-signal.SIGUSR1] * 3
    process.kill()


@pytest.mark.parametrize("how", ["terminate", "kill", "exception", "impatience", "collection"])
def test_the_tree_ends(how):
    policy = sbx.Policy(limits={"kill_delay": "50ms" if how == "terminate" else "10m"})
    with Tree() as tree:
        process = sbx.Popen(STUBBORN, shell=True, policy=policy)
        tree.wait_until_up()
        if how == "exception":
            with pytest.raises(ZeroDivisionError), process:
                raise ZeroDivisionError
        elif how == "impatience":
            with pytest.raises(ZeroDivisionError), process:
                process.terminate()
                raise ZeroDivisionError
        elif how == "collection":
            del process
        else:
            getattr(process, how)()
            assert process.wait(PATIENCE) == -signal.SIGKILL
        tree.assert_ended()


def test_events_arrive_during_and_after_a_wait(outside):
    script = "touch ../outside/x; read line; touch ../outside/y"
    with ThreadPoolExecutor() as pool, sbx.Popen(script, shell=True, **PIPES) as process:
        waiting = pool.submit(process.wait, PATIENCE)
        denial = next(process.events())
        assert (denial.target, denial.grant) == (f"{outside}/x", f"write={outside}/")
        assert denial.rule == "write: no entry covers it"
        process.stdin.close()
        assert waiting.result() == 1
    assert [event.target for event in process.events()] == [f"{outside}/y"]


def test_a_terminal_can_be_resized():
    script = "stty -echo; stty size; read line; stty size"
    with sbx.Popen(script, shell=True, text=True, terminal=(24, 80)) as process:
        assert process.stdout.readline() == "24 80\n"
        process.resize(50, 132)
        print(file=process.stdin, flush=True)
        assert process.stdout.read() == "50 132\n"
    assert process.returncode == 0
    assert sbx.Popen(["cat"], terminal=(24, 80)).communicate(b"a\n\x04") == (b"a\r\na\r\n", None)
    with pytest.raises(ValueError, match="terminal"):
        sbx.Popen(["true"], terminal=(24, 80), stdout=sbx.PIPE)


def test_leaving_the_block_hangs_the_terminal_up():
    with sbx.Popen(["cat"], terminal=(24, 80), timeout=PATIENCE) as process:
        pass
    assert process.returncode == -signal.SIGHUP
