import os
import pickle
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import STUBBORN, Tree

import sbx


def test_bytes_text_and_codes():
    data = bytes(range(256)) * 1024
    assert sbx.run(["cat"], input=data, capture_output=True).stdout == data
    done = sbx.run(
        "cat; echo no >&2; exit 3", shell=True, input="é\r\n", capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stdout, done.stderr) == (3, "é\n", "no\n")
    assert sbx.run("kill -9 $$", shell=True).returncode == -signal.SIGKILL
    missing = sbx.run(["no-such-program"], stderr=sbx.DEVNULL)
    assert (missing.returncode, missing.outcome) == (127, "not_found")


def test_streams_are_inherited_or_redirected(capfd, outside):
    sbx.run("echo out; echo err >&2", shell=True)
    assert tuple(capfd.readouterr()) == ("out\n", "err\n")
    merged = sbx.run("echo out; echo err >&2", shell=True, stdout=sbx.PIPE, stderr=sbx.STDOUT)
    assert merged.stdout == b"out\nerr\n"
    (outside / "in").write_text("passed")
    with open(outside / "in") as source, open(outside / "out", "w") as sink:
        sbx.run(["cat"], stdin=source, stdout=sink)
    assert (outside / "out").read_text() == "passed"


def test_env_replaces_what_os_environ_does_not_know():
    os.putenv("SET_BY_C", "1")
    try:
        assert "SET_BY_C" in sbx.Manager().transform(["true"]).command_env
        assert "SET_BY_C" not in sbx.Manager().transform(["true"], env={}).command_env
    finally:
        os.unsetenv("SET_BY_C")


def test_directory_and_variables(monkeypatch):
    monkeypatch.setenv("HOSTS_OWN", "1")
    os.mkdir("sub")

    def show(**options):
        script = 'echo "$0 ${PWD##*/} $HOSTS_OWN $NEW"'
        return sbx.run(["sh", "-c", script], capture_output=True, text=True, **options).stdout

    assert show(cwd=Path("sub"), extra_env={"NEW": "2"}) == "sh sub 1 2\n"
    assert show(env={"NEW": "2"}) == "sh workspace  2\n"
    assert show(extra_env={"HOSTS_OWN": None}) == "sh workspace  \n"
    renamed = sbx.run(["other", "-c", "echo $0"], executable="sh", stdout=sbx.PIPE)
    assert renamed.stdout == b"other\n"


def test_a_mount(outside):
    (outside / "data").write_text("mounted")
    try:
        done = sbx.run(["cat", "in"], mounts=[sbx.Mount(outside / "data", "in")], stdout=sbx.PIPE)
    except sbx.UnsupportedError as error:
        expected = os.environ.get("SBX_TEST_REFUSALS", "").split("|")
        if not any(words and words in str(error) for words in expected):
            raise
        pytest.skip(str(error))
    assert done.stdout == b"mounted"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (TypeError, {"polcy": None}),
        (TypeError, {"input": "text"}),
        (ValueError, {"input": b"", "stdin": sbx.DEVNULL}),
        (ValueError, {"capture_output": True, "stdout": sbx.PIPE}),
        (ValueError, {"preference": "maybe"}),
        (ValueError, {"timeout": float("nan")}),
        (sbx.Error, {"risk": "some"}),
        (sbx.Error, {"stdin": sbx.STDOUT}),
    ],
)
def test_bad_arguments_run_nothing(kind, options):
    with pytest.raises(kind):
        sbx.run(["touch", "ran"], **options)
    assert not Path("ran").exists()


def test_a_denial_names_a_grant_that_works(outside):
    with pytest.raises(subprocess.CalledProcessError, match="Denied: write") as caught:
        sbx.run(["touch", outside / "x"], capture_output=True, check=True)
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert result == caught.value.result
    assert result.denied
    assert not (outside / "x").exists()
    (denial,) = result.denials
    assert (denial.op, denial.target, denial.program) == ("write", str(outside / "x"), "touch")
    policy = sbx.Policy()
    policy.set(*denial.grant.split("=", 1))
    sbx.run(["touch", outside / "x"], policy=policy, check=True)
    assert (outside / "x").exists()


@pytest.mark.parametrize("timeout", [0, 0.05])
def test_a_timeout_raises(timeout):
    with pytest.raises(subprocess.TimeoutExpired) as caught:
        sbx.run(["sleep", "120"], timeout=timeout)
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert (result.outcome, result.returncode) == ("timeout", 124)


def test_text_that_is_cut_still_decodes():
    policy = sbx.Policy(limits={"output": 1001})
    done = sbx.run(["cat"], input="€" * 9999, policy=policy, stdout=sbx.PIPE, encoding="utf-8")
    assert done.truncated
    head, mark, tail = done.stdout.split("\n")
    assert set(head) == set(tail) == {"€"}
    assert mark == f"[sbx: {done.stdout_dropped} bytes dropped]"
    assert len((head + tail).encode()) + done.stdout_dropped == 3 * 9999


def test_a_dropped_variable_is_named(monkeypatch):
    monkeypatch.setenv("APP_URL", "postgres://me:hush@db.test/app")
    done = sbx.run(["env"], capture_output=True)
    assert "APP_URL" in done.env_dropped
    assert b"hush" not in done.stdout


def test_check_raises_on_a_cut():
    policy = sbx.Policy(limits={"output": "1K"})
    sbx.run("seq 99 >&2", shell=True, policy=policy, capture_output=True, check=True)
    with pytest.raises(subprocess.CalledProcessError, match=r"limits\.output") as caught:
        sbx.run("seq 9999 >&2", shell=True, policy=policy, capture_output=True, check=True)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, sbx.TruncatedError)
    assert error.result.stderr_dropped > 0 == error.result.stdout_dropped


def in_run():
    sbx.run(STUBBORN, shell=True)


def in_wait():
    sbx.Popen(STUBBORN, shell=True).wait()


def in_communicate():
    sbx.Popen(STUBBORN, shell=True, stdout=sbx.PIPE).communicate()


@pytest.mark.parametrize("blocked", [in_run, in_wait, in_communicate])
def test_ctrl_c_ends_the_tree(blocked):
    def interrupt():
        tree.wait_until_up()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Tree() as tree, ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt) as caught:
            pool.submit(interrupt)
            blocked()
        # The traceback keeps every object alive, so no finalizer has done it.
        assert caught.tb
        tree.assert_ended()
    signal.signal(signal.SIGINT, before)


def test_threads_share_a_manager_and_leak_no_descriptor():
    manager = sbx.Manager()

    def echo(number):
        return int(sbx.run(["echo", str(number)], policy=manager, stdout=sbx.PIPE).stdout)

    before = set(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(echo, range(24))) == list(range(24))
    assert set(os.listdir("/dev/fd")) <= before
