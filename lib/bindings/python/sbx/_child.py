"""A live run, which threads may share. Everything that starts a command is built on it."""

import contextlib
import io
import os
import select
import signal
import threading
import time
from ctypes import byref, c_int

from ._errors import Error
from ._ffi import EAGAIN, ExecEnvPointer, ProcessPointer, ResultPointer, call, lib
from ._results import Result, read_result

_LONGEST_POLL = 86400.0
_REPORT_PATIENCE = 1.0


def time_left(deadline: float | None) -> float | None:
    """In seconds, and short enough for poll(2)."""
    if deadline is None:
        return None
    return min(max(deadline - time.monotonic(), 0), _LONGEST_POLL)


class Child:
    """The lock is never held while waiting, and keeps the process from being freed in use."""

    def __init__(self, args: tuple[str, ...]) -> None:
        self.args = args
        self.result: Result[bytes] | None = None
        self.result_pointer = ResultPointer()
        self._process: ProcessPointer | None = None
        # Re-entrant, for a signal handler that polls.
        self._lock = threading.RLock()

    @property
    def is_live(self) -> bool:
        return bool(self._process)

    def start(self, env: ExecEnvPointer) -> None:
        self._process = ProcessPointer()
        call(lib.sbx_spawn, env, byref(self._process))

    def take_stream(self, number: int) -> io.FileIO | None:
        """The host's end of a pipe, which the caller then owns."""
        descriptor = lib.sbx_process_stream_fd(self._process, number)
        if descriptor < 0:
            return None
        stream = io.FileIO(os.dup(descriptor), "r" if number else "w")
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
                    self.result = read_result(taken, self.args)
                    self._process = None
            return self.result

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

    def kill(self) -> None:
        """The run ends with the command, and so takes the rest of the tree along."""
        self.send_signal(signal.SIGKILL)

    def end(self) -> None:
        """Returns when the tree is gone, with a result if one comes promptly."""
        if not self._process:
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
