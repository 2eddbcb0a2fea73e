"""Watching a tree from outside: it holds a FIFO open for as long as any of it lives."""

import functools
import os
import select
import subprocess
import sys
import time

import pytest

PATIENCE = 60
# A detached grandchild that ignores SIGTERM says that it is up, once it holds the FIFO.
STUBBORN = "trap '' TERM INT; (setsid sh -c 'echo up; exec sleep 120' >alive &); sleep 120"
# The same grandchild, left behind by a command that ends at once.
BACKGROUND = "trap '' TERM INT; setsid sh -c 'echo up; exec sleep 120' >alive &"
SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 3000))
while True:
    with server.accept()[0] as client:
        client.sendall(b"hello")
"""


IN_OWN_NETWORK = """
import fcntl, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
sys.path.insert(0, sys.argv[1])
getattr(__import__(sys.argv[2]), sys.argv[3]).__wrapped__()
"""


def own_network(test):
    """Runs a test that takes no fixtures in a network namespace with only a loopback."""
    unshare = ["unshare", "--net"] + (["--map-current-user", "--keep-caps"] if os.getuid() else [])

    @functools.wraps(test)
    def isolated():
        if sys.platform != "linux" or subprocess.run([*unshare, "true"]).returncode:
            pytest.skip("cannot make a network namespace")
        where = os.path.dirname(__file__), test.__module__, test.__name__
        command = [*unshare, sys.executable, "-c", IN_OWN_NETWORK, *where]
        subprocess.run(command, check=True, timeout=PATIENCE)

    return isolated


class Tree:
    def __init__(self):
        os.mkfifo("alive")
        self.fd = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)

    def wait_until_up(self):
        assert select.select([self.fd], [], [], PATIENCE)[0]
        assert os.read(self.fd, 16) == b"up\n"
        assert self.is_alive()
        self.up_since = time.monotonic()

    def assert_ended(self):
        assert not self.is_alive()
        assert time.monotonic() - self.up_since < 110, "it ended by itself"

    def wait_until_ended(self):
        deadline = time.monotonic() + PATIENCE
        while self.is_alive():
            assert time.monotonic() < deadline
            select.select([self.fd], [], [], 1)

    def is_alive(self):
        try:
            return os.read(self.fd, 1) != b""
        except BlockingIOError:
            return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)
