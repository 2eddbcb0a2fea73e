"""Output on its way from a live sandbox to the host's terminal.

A command cannot have that terminal itself, since what it leaves in the background would keep it.
"""

import contextlib
import io
import os
import select
import threading


def is_host_terminal(descriptor: int) -> bool:
    try:
        os.tcgetpgrp(descriptor)
    except OSError:
        return False
    return True


def _copy(source: io.FileIO, terminal: io.FileIO) -> None:
    room = select.poll()
    room.register(terminal, select.POLLOUT)
    # If the terminal has gone, closing the pipe tells the command.
    with source, terminal, contextlib.suppress(OSError):
        while data := source.read(1 << 16):
            while data and room.poll():
                data = data[terminal.write(data) or 0 :]


def start(source: io.FileIO, descriptor: int) -> threading.Thread:
    """The thread ends with the pipe, which ends with the command."""
    terminal = io.FileIO(os.dup(descriptor), "w")
    thread = threading.Thread(target=_copy, args=(source, terminal), daemon=True)
    thread.start()
    return thread
