#!/bin/sh
# Job control and a debugger stop a process while one of its threads waits to open a named pipe.
set -eu
command -v python3 >/dev/null || exit 77
python3 - <<'PY'
import ctypes, os, signal, threading, time
PTRACE_ATTACH, PTRACE_DETACH = 16, 17
def start_child(in_thread):
    child = os.fork()
    if child == 0:
        signal.alarm(20)
        opener = threading.Thread(target=lambda: os.write(os.open("fifo", os.O_WRONLY), b"!"))
        opener.start() if in_thread else opener.run()
        in_thread and opener.join()
        os._exit(0)
    time.sleep(0.2)
    return child
def assert_stops(child):
    assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]), "it did not stop"
def assert_goes_on(child):
    with open("fifo") as fifo:
        assert fifo.read() == "!" and os.waitpid(child, 0)[1] == 0
signal.alarm(20)
os.mkfifo("fifo")
child = start_child(True)
os.kill(child, signal.SIGSTOP)
assert_stops(child)
os.kill(child, signal.SIGCONT)
assert_goes_on(child)

ptrace = ctypes.CDLL(None).ptrace
child = start_child(False)
assert ptrace(PTRACE_ATTACH, child, None, None) == 0, "it cannot be traced"
assert_stops(child)
ptrace(PTRACE_DETACH, child, None, None)
assert_goes_on(child)
PY
