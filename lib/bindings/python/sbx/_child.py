"""A live run, which threads may share. Everything that starts a command is built on it."""

import contextlib
import errno
import io
import os
import select
import signal
import threading
import time
from collections import deque
from ctypes import byref, c_int, c_int64
from typing import Any

from ._approval import Reply, read_reply
from ._errors import Error
from ._ffi import (
    EAGAIN,
    EventPointer,
    ExecEnvPointer,
    ProcessPointer,
    ResultPointer,
    SandboxPointer,
    call,
    check_size,
    encode,
    lib,
)
from ._results import Event, Result, read_event, read_result

_LONGEST_POLL = 86400.0
_REPORT_PATIENCE = 1.0
_EVENT_PAUSE = 0.02


def time_left(deadline: float | None) -> float | None:
    """In seconds, and short enough for poll(2)."""
    if deadline is None:
        return None
    return min(max(deadline - time.monotonic(), 0), _LONGEST_POLL)


class _Terminal(io.FileIO):
    """Linux ends a terminal's output with EIO, which this takes for the end of the file."""

    def readinto(self, buffer: Any) -> int | None:
        try:
            return super().readinto(buffer)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return 0

    # Unlike those of FileIO, these go through readinto().
    def read(self, size: int | None = -1) -> bytes:
        return io.RawIOBase.read(self, -1 if size is None else size)

    def readall(self) -> bytes:
        return io.RawIOBase.readall(self)


class Child:
    """The lock is never held while waiting, and keeps the process from being freed in use."""

    def __init__(self, args: tuple[str, ...], keeps_events: bool = False) -> None:
        self.args = args
        self._owner = os.getpid()
        self.has_terminal = False
        # An unread event keeps the descriptor readable, so a wait then pauses between its polls.
        self.pause = 0.0
        self._keeps_events = keeps_events
        self._events: deque[Event] = deque()
        self.result: Result[bytes] | None = None
        self.result_pointer = ResultPointer()
        self._process: ProcessPointer | None = None
        self._sandbox: SandboxPointer | None = None  # collecting it would end the command
        # Re-entrant, for a signal handler that polls.
        self._lock = threading.RLock()

    @property
    def is_live(self) -> bool:
        return bool(self._process)

    @property
    def is_ours(self) -> bool:
        """False in a fork of the host, which must not end the run by tidying up."""
        return self._owner == os.getpid()

    def start(self, env: ExecEnvPointer) -> None:
        self._process, self._sandbox = ProcessPointer(), env.sandbox
        call(lib.sbx_spawn, env, byref(self._process))

    def take_stream(self, number: int) -> io.FileIO | None:
        """The host's end of a pipe, which the caller then owns."""
        descriptor = lib.sbx_process_stream_fd(self._process, number)
        if descriptor < 0:
            return None
        kind = _Terminal if self.has_terminal else io.FileIO
        stream = kind(os.dup(descriptor), "r" if number else "w")
        lib.sbx_process_close_stream(self._process, number)
        return stream

    def poll(self) -> Result[bytes] | None:
        with self._lock:
            if self.result is None:
                if self._process is None:
                    raise Error("the run was killed before it could report", "SBX_EHELPER")
                taken = self.result_pointer
                if taken or call(
                    lib.sbx_process_wait, self._process, 0, byref(taken), tolerate=EAGAIN
                ):
                    while self._keeps_events and self._fetch_event():
                        pass
                    self.result = read_result(taken, self.args)
                    self._process = None
            return self.result

    def _fetch_event(self) -> bool | None:
        """Whether there was one more, or None if that is not known yet."""
        taken = EventPointer()
        if not call(lib.sbx_process_next_event, self._process, byref(taken), tolerate=EAGAIN):
            return None
        if taken and (event := read_event(taken)):
            self._events.append(event)
        return bool(taken)

    def next_event(self) -> Event | bool:
        """Never blocks. Without an event, it says whether one may still come."""
        with self._lock:
            self.pause = _EVENT_PAUSE
            while not self._events:
                if not (fetched := bool(self._process) and self._fetch_event()):
                    return fetched is None
            return self._events.popleft()

    def answer(self, question: int, reply: Reply) -> None:
        if c_int64(question).value != question:
            raise ValueError(f"there is no question {question}")
        try:
            answer, other = read_reply(reply)
            grant = None if other is None else encode(other)
        except (TypeError, ValueError):
            self.answer(question, False)
            raise
        with self._lock:
            if self._process:
                call(lib.sbx_process_answer, self._process, question, answer.value, grant)

    def await_news(self) -> None:
        if (descriptor := self.watch()) is not None:
            try:
                news = select.poll()
                news.register(descriptor, select.POLLIN)
                news.poll()
            finally:
                os.close(descriptor)

    def watch(self) -> int | None:
        """A descriptor for the caller to close, readable when poll() has news. None at the end."""
        with self._lock:
            return os.dup(lib.sbx_process_fd(self._process)) if self._process else None

    def wait(self, deadline: float | None = None) -> Result[bytes] | None:
        """Waits in Python and not in the library, so that signal handlers run."""
        if (descriptor := self.watch()) is None:
            return self.poll()
        try:
            news = select.poll()
            news.register(descriptor, select.POLLIN)
            while True:
                left = time_left(deadline)
                news.poll(None if left is None else left * 1000)
                if (result := self.poll()) is not None or left == 0:
                    return result
                time.sleep(self.pause)
        finally:
            os.close(descriptor)

    def wait_alone(self) -> Result[bytes]:
        """A quicker wait(), for a run that no other thread knows of."""
        news = select.poll()
        news.register(lib.sbx_process_fd(self._process), select.POLLIN)
        while True:
            news.poll()
            if (result := self.poll()) is not None:
                return result

    def send_signal(self, number: int) -> None:
        if c_int(number).value != number:
            raise ValueError(f"there is no signal {number}")
        with self._lock:
            if self._process:
                call(lib.sbx_process_signal, self._process, number)

    def cancel(self) -> None:
        with self._lock:
            if self._process:
                call(lib.sbx_process_cancel, self._process)

    def resize(self, rows: int, columns: int) -> None:
        with self._lock:
            if self._process:
                call(lib.sbx_process_resize, self._process, *check_size(rows, columns))

    def kill(self) -> None:
        """The run ends with the command, and so takes the rest of the tree along."""
        self.send_signal(signal.SIGKILL)

    def end(self) -> None:
        """Returns when the tree is gone, with a result if one comes promptly."""
        if not self._process or not self.is_ours:
            return
        try:
            with contextlib.suppress(Error, OSError):
                self.kill()
                self.wait(time.monotonic() + _REPORT_PATIENCE)
        finally:
            # Only freeing cuts short the limits.kill_delay of a run that is being terminated.
            with self._lock:
                process, self._process = self._process, None
            if process:
                process.release()
