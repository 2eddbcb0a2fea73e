#!/bin/sh
# A transfer ends when the other side leaves half-way, in a program that ignores SIGPIPE and SIGCHLD.
set -eu
command -v python3 >/dev/null || exit 77
timeout -s KILL 20 python3 - <<'PY'
import os, socket, time
SIZE = 4 << 20
reader, writer = os.pipe()
if os.fork() == 0:
    os.read(reader, 1)
    os._exit(0)
os.close(reader)
assert 0 < os.write(writer, bytes(SIZE)) < SIZE
os.wait()

ours, theirs = socket.socketpair()
if os.fork() == 0:
    theirs.send(b"half")
    time.sleep(0.05)
    os._exit(0)
theirs.close()
assert ours.recv(SIZE, socket.MSG_WAITALL) == b"half"
os.wait()
PY
