"""run_python() on the native back end, and in containers if SBX_TEST_IMAGE names an image."""

import asyncio
import datetime
import math
import os
import pickle
import socket
import sys
from pathlib import Path

import pytest
from support import Tree

import sbx
from sbx import aio

IMAGE = os.environ.get("SBX_TEST_IMAGE")
needs_image = pytest.mark.skipif(not IMAGE, reason="no container engine answers this user")


@pytest.fixture(params=["native", pytest.param("docker", marks=needs_image)])
def keys(request):
    if request.param == "native":
        return {}
    return {"backend": "docker", "docker": {"image": IMAGE, "pull": "never"}}


def test_values_keep_their_types_and_prints_stay_apart(keys):
    value = [None, True, 1, -(2**9000), 1.0, -math.inf, '\udc80é"\\[\n', b"\0\xff", (1, [2])]
    value += [{1: "a", (2,): {"tuple": []}}, {1}, frozenset([b"x"]), list(range(9999))]
    code = """
import os, sys, tempfile
print("é", type(value).__name__, flush=True)
os.write(1, b'result 1 2\\n')
os.system("printf child; echo err >&2")
os.close(1)
with tempfile.TemporaryFile():
    result = value
"""
    done = sbx.run_python(code, inputs={"value": value}, policy=sbx.Policy(keys))
    assert (done.success, done.error) == (True, None)
    assert ascii(done.result[4:]) == ascii(value[4:])
    assert done.result == value
    assert (done.stdout, done.stderr) == ("é list\nresult 1 2\nchild", "err\n")
    assert (done.backend == "docker") == bool(keys)
    assert done.execution_time > 0
    assert pickle.loads(pickle.dumps(done)) == done


def test_only_the_system_and_the_installation_are_in_reach(keys, outside, monkeypatch):
    monkeypatch.setenv("HOSTS_OWN", "1")
    files = [outside / "secret", Path("own").absolute()]
    for file in files:
        file.write_text("text")
    code = """
import os, socket
def works(action, *args):
    try:
        return bool(action(*args))
    except OSError:
        return False
result = [works(open, file, mode) for file in files for mode in "ra"]
result += [works(socket.create_connection, address), "HOSTS_OWN" in os.environ]
"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        inputs = {"files": list(map(str, files)), "address": server.getsockname()}
        assert sbx.run_python(code, inputs, policy=sbx.Policy(keys)).result == [False] * 6
        control = sbx.run(
            [sys.executable, "-c", f"globals().update({inputs})\n{code}\nprint(result)"],
            policy=sbx.Policy(backend="none"),
            capture_output=True,
        )
    assert control.stdout.decode() == f"{[True] * 6}\n"


def test_a_policy_adds_grants_and_a_denial_is_reported(keys, outside):
    Path("in").write_text("text")
    code = "print(open('in').read()); open('out', 'w')"
    done = sbx.run_python(code, policy=sbx.Policy(keys, read=["."]))
    assert (done.success, done.stdout) == (False, "text\n")
    assert [(d.op, d.target) for d in done.denials] == [("write", os.path.abspath("out"))]
    assert not Path("out").exists()


def test_restricted_code_prints_and_computes(keys):
    code = """
import math
from datetime import datetime
class Counter:
    def add(self, *numbers):
        self.total = sum(numbers)
        print("total", self.total)
        return self.total
result = {}
for name, (a, b) in sorted(pairs.items()):
    a += math.floor(b)
    result[name] = [x * 2 for x in [Counter().add(*[a, 1])]]
print(datetime.strptime("2020", "%Y").year, end="!")
"""
    inputs = {"pairs": {"k": (1, 2.5)}}
    done = sbx.run_python(code, inputs, restricted=True, policy=sbx.Policy(keys))
    assert (done.error, done.result, done.stdout) == (None, {"k": [8]}, "total 4\n2020!")


def test_cancellation_ends_the_snippet(keys):
    async def main(tree):
        code = "import time; f = open('alive', 'w'); print('up', file=f, flush=1); time.sleep(120)"
        policy = sbx.Policy(keys, write=["."], limits={"kill_delay": "10m", "preset": "max"})
        task = asyncio.create_task(aio.run_python(code, policy=policy))
        await asyncio.to_thread(tree.wait_until_up)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        tree.assert_ended()

    with Tree() as tree:
        asyncio.run(main(tree))


@needs_image
def test_the_default_image():
    policy = sbx.Policy({"sandbox": {"mode": "docker", "docker.pull": "never"}})
    try:
        done = sbx.run_python("import os; result = os.environ['SANDBOX']", policy=policy)
    except sbx.PolicyError as error:
        assert "python:3-slim" in str(error)
    else:
        assert done.result == "docker"


def test_the_hosts_environment_of_packages_is_there():
    done = sbx.run_python("import sys, pytest; result = sys.prefix, pytest.__file__")
    assert done.result == (sys.prefix, pytest.__file__)
    assert not [denial for denial in done.denials if not denial.routine]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("pass", None),
        ("raise SystemExit", None),
        ("import os\nif os.fork(): os.wait()", None),
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("x =", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("import os; os._exit(0)", "the interpreter exited with status 0 and gave no result"),
        ("import os; os.kill(os.getpid(), 9)", "the interpreter was killed by signal 9"),
        ("result = object()", "TypeError: result cannot hold a object"),
        ("result = []; result.append(result)", "ValueError: result is nested too deeply"),
    ],
)
def test_endings(code, error):
    done = sbx.run_python(code)
    assert (done.success, done.result) == (error is None, None)
    assert done.error is None or done.error.startswith(error)


def test_a_result_must_fit_in_the_output():
    code = "result = 'x' * 9_000_000"
    assert len(sbx.run_python(code, check=True).result) == 9_000_000
    done = sbx.run_python(code, policy=sbx.Policy(limits={"output": "8M"}))
    assert done.error == "the result does not fit in limits.output"
    assert done.stdout_dropped > 0 == done.stderr_dropped


def test_check_raises_on_a_cut_and_on_a_failure():
    with pytest.raises(sbx.TruncatedError):
        sbx.run_python("print('.' * 9999)", policy=sbx.Policy(limits={"output": "4K"}), check=True)
    with pytest.raises(sbx.SnippetError, match="ZeroDivisionError") as caught:
        sbx.run_python("print('so far'); 1 / 0", check=True)
    assert caught.value.result.stdout == "so far\n"


def test_a_result_survives_a_flood_of_prints():
    code = """
import os, threading
def flood():
    while True:
        os.write(1, b"." * 99)
print("." * 9_000_000)
threading.Thread(target=flood, daemon=True).start()
result = "x" * 5000
"""
    done = sbx.run_python(code, policy=sbx.Policy(limits={"output": "8M"}))
    assert (done.result, done.truncated) == ("x" * 5000, True)
    assert set(done.stdout) >= {"."}
    assert "xx" not in done.stdout


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({}, 30),
        ({"preset": "high"}, 120),
        ({"policy": sbx.Policy({"sandbox": {"preset": "medium"}})}, 60),
        ({"policy": sbx.Policy.parse("# preset: max\n{}")}, 30),
    ],
)
def test_which_preset_applies(options, seconds):
    python = sbx._interpreter.get(options.get("policy"), options.get("preset"))
    assert python.manager.transform(["true"]).timeout == seconds


def test_limits():
    done = sbx.run_python("while True: pass", timeout=0.1)
    assert (done.success, done.outcome, done.error) == (False, "timeout", "the snippet timed out")
    # Held, since without a cgroup memory is sampled.
    done = sbx.run_python("import time; held = b'x' * (320 << 20); time.sleep(120)")
    assert done.error == "the snippet went over limits.memory"


def test_bad_arguments():
    with pytest.raises(TypeError, match="input day cannot hold a date"):
        sbx.run_python("", {"day": [datetime.date.min]})
    with pytest.raises(ValueError, match="not named like a variable"):
        sbx.run_python("", {"a b": 1})
    with pytest.raises(sbx.PolicyError, match="preset"):
        sbx.run_python("", preset="huge")
    with pytest.raises(sbx.UnsupportedError, match="read"):
        sbx.run_python("", policy=sbx.Policy({"sandbox": {"enabled": False}}))


@pytest.mark.parametrize(
    "code",
    [
        "().__class__",
        "eval('1')",
        "import os",
        "from json import codecs",
        "try:\n  '{0}'.format(1)\nexcept Exception:\n  pass",
        "open('x')",
    ],
)
def test_restricted_refuses(code):
    with pytest.raises(sbx.SafetyError):
        sbx.run_python(code, restricted=True)


def test_a_mistake_in_restricted_code_is_no_refusal():
    assert sbx.run_python("x =", restricted=True).error.startswith("SyntaxError")
    assert sbx.run_python("[].nothing", restricted=True).error.startswith("AttributeError")


def test_a_forged_report_is_only_data():
    code = "import os, sys; os.write(1, sys._getframe(1).f_locals['job']['mark'] + report)"
    code += "; os._exit(0)"
    assert sbx.run_python(code, {"report": b"result 1 7\n"}).result == 7
    pickled = b"cos\nmkdir\n(Vunpickled\ntR.".replace(b"\n", b" ")
    refusal = b'refused 12 {"bytes":""}\n'
    for report in b"result %d %s\n" % (len(pickled), pickled), refusal, b"error 1 1\n":
        assert not sbx.run_python(code, {"report": report}).success


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps(datetime.date.min),
        b"__import__('os')",
        b'["\\\\",' * 200_000,
        b"[" * 150 + b"]" * 150,
        b"9" * 100_000,
        b'{"set":[[]]}',
        b'{"dict":[1]}',
        b'{"bytes":1}',
        b'{"object":[]}',
        b'{"set":[%s]}' % b",".join(b'{"int":"%x"}' % (n * (2**61 - 1)) for n in range(999)),
    ],
    ids=range(10),
)
def test_malformed_values_are_errors(data):
    with pytest.raises(ValueError):
        sbx._values.decode(data)
