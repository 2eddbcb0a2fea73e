#!/bin/sh
# A large read of zeroes or random bytes is whole, as dd needs, though the terminal is resized.
set -eu
command -v python3 >/dev/null || exit 77
python3 - <<'PY'
import ctypes, os, signal, time
SIZE = 16 << 20
parent = os.getpid()
child = os.fork()
if child == 0:
    for _ in range(5000):
        os.kill(parent, signal.SIGWINCH)
        time.sleep(0.001)
    os._exit(0)
try:
    for _ in range(3):
        for device in "/dev/zero", "/dev/urandom":
            assert len(os.read(os.open(device, os.O_RDONLY), SIZE)) == SIZE, device
        assert len(os.getrandom(SIZE)) == SIZE, "getrandom"
finally:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
PY
