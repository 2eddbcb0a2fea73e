"""Watching a tree from outside: it holds a FIFO open for as long as any of it lives."""

import os
import select
import time

PATIENCE = 60
# A detached grandchild that ignores SIGTERM says that it is up, once it holds the FIFO.
STUBBORN = "trap '' TERM INT; (setsid sh -c 'echo up; exec sleep 120' >alive &); sleep 120"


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

    def is_alive(self):
        try:
            return os.read(self.fd, 1) != b""
        except BlockingIOError:
            return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)
