#!/bin/sh
# One thread's receive times out while another keeps sending messages that carry credentials.
set -eu
command -v python3 >/dev/null || exit 77
python3 - <<'PY'
import socket, struct, threading
ours, theirs = socket.socketpair()
theirs.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
silent, peer = socket.socketpair()
silent.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 500000))
def receive():
    try:
        silent.recv(1)
    except BlockingIOError:
        pass
receiver = threading.Thread(target=receive, daemon=True)
receiver.start()
for _ in range(1000):
    ours.sendmsg([b"!"])
    theirs.recv(1)
    receiver.join(0.005)
assert not receiver.is_alive(), "the timeout never came"
PY
