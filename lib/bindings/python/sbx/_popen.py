"""Talking to a command while it runs."""

import contextlib
import errno
import io
import os
import select
import selectors
import subprocess
import time
from collections.abc import Iterator
from signal import SIGHUP
from types import TracebackType
from typing import IO, Any, AnyStr, Generic, Literal, Self, Unpack, overload

from . import _ffi
from ._approval import Reply
from ._child import Child, time_left
from ._live import Handle
from ._manager import as_manager
from ._results import Event, Question, Result
from ._run import ProcessOptions
from ._spec import Args, Spec


def prepare(args: Args, options: ProcessOptions) -> tuple[Child, _ffi.ExecEnvPointer]:
    """Drop the ExecEnv once it is started, since it holds the caller's descriptors open."""
    policy = options.pop("policy", None)
    streams = options.pop("stdin", None), options.pop("stdout", None), options.pop("stderr", None)
    terminal = options.pop("terminal", None)
    manager = policy if isinstance(policy, Handle) else as_manager(policy)
    spec = Spec(args, options)
    child = Child(spec.args, keeps_events=True)
    if terminal is None:
        for number, stream in enumerate(streams):
            spec.set_stream(number, stream, _ffi.PIPE)
    elif streams != (None, None, None):
        raise ValueError("stdin, stdout and stderr may not be used with terminal")
    else:
        _ffi.call(_ffi.lib.sbx_spec_set_pty, spec.pointer, *_ffi.check_size(*terminal))
        child.has_terminal = True
    return child, manager._admit(spec)


class Controls:
    """What Popen and its asyncio counterpart have in common."""

    _child: Child

    @property
    def args(self) -> tuple[str, ...]:
        """The command."""
        return self._child.args

    @property
    def result(self) -> Result[bytes] | None:
        """The ending and the denials, once a wait has seen the end. It holds no output."""
        return self._child.result

    @property
    def returncode(self) -> int | None:
        """As in subprocess."""
        return None if self.result is None else self.result.returncode

    def answer(self, question: Question | int, reply: Reply) -> None:
        """Answers a question from events(), or the one with that id. A failure is a no."""
        self._child.answer(question.id if isinstance(question, Question) else question, reply)

    def send_signal(self, signal: int) -> None:
        """Signals the command alone."""
        self._child.send_signal(signal)

    def terminate(self) -> None:
        """Sends SIGTERM to the whole tree, and SIGKILL after limits.kill_delay."""
        self._child.cancel()

    def kill(self) -> None:
        """Kills the whole tree. After terminate(), what the command started keeps its delay."""
        self._child.kill()

    def resize(self, rows: int, columns: int) -> None:
        """Changes the size of the terminal."""
        self._child.resize(rows, columns)

    def _hang_up(self) -> None:
        """Closing a pipe tells the command. The library keeps a terminal open, so this has to."""
        if self._child.has_terminal:
            self.send_signal(SIGHUP)


class Popen(Controls, Generic[AnyStr]):
    """A running command, like subprocess.Popen.

    The tree ends on Ctrl-C during a wait, on an exception that leaves the with block, and when the
    object is collected.
    """

    stdin: IO[AnyStr] | None
    stdout: IO[AnyStr] | None
    stderr: IO[AnyStr] | None

    @overload
    def __init__(
        self: "Popen[bytes]",
        args: Args,
        *,
        bufsize: int = -1,
        text: Literal[False] = False,
        **options: Unpack[ProcessOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Popen[str]",
        args: Args,
        *,
        bufsize: int = -1,
        text: Literal[True],
        encoding: str | None = None,
        errors: str | None = None,
        **options: Unpack[ProcessOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Popen[str]",
        args: Args,
        *,
        bufsize: int = -1,
        encoding: str,
        errors: str | None = None,
        **options: Unpack[ProcessOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Popen[Any]",
        args: Args,
        *,
        bufsize: int = -1,
        text: bool = False,
        encoding: str | None = None,
        errors: str | None = None,
        **options: Unpack[ProcessOptions],
    ) -> None: ...
    def __init__(
        self,
        args: Args,
        *,
        bufsize: int = -1,
        text: bool = False,
        encoding: str | None = None,
        errors: str | None = None,
        **options: Unpack[ProcessOptions],
    ) -> None:
        self._is_text = text or bool(encoding or errors)
        self._encoding, self._errors = encoding, errors
        self._unsent: memoryview | None = None
        self._received = {_ffi.STDOUT: bytearray(), _ffi.STDERR: bytearray()}
        self._child, env = prepare(args, options)
        try:
            self._child.start(env)
            self.stdin, self.stdout, self.stderr = (self._open(n, bufsize) for n in range(3))
        except BaseException:
            self._child.end()
            raise

    def _open(self, number: int, bufsize: int) -> Any:
        raw = self._child.take_stream(number)
        if raw is None or (bufsize == 0 and not self._is_text):
            return raw
        size = bufsize if bufsize > 1 else io.DEFAULT_BUFFER_SIZE
        buffered = io.BufferedReader(raw, size) if number else io.BufferedWriter(raw, size)
        if not self._is_text:
            return buffered
        eager = bufsize in (0, 1)
        return io.TextIOWrapper(
            buffered, self._encoding, self._errors, line_buffering=eager, write_through=True
        )

    @contextlib.contextmanager
    def _ending_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._child.end()
            raise

    def poll(self) -> int | None:
        """The return code, or None while the command runs."""
        self._child.poll()
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        """Raises subprocess.TimeoutExpired, and leaves the command running, after timeout."""
        with self._ending_on_interrupt():
            result = self._child.wait(None if timeout is None else time.monotonic() + timeout)
        if result is None:
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return result.returncode

    def events(self) -> Iterator[Event]:
        """Waits for each event in turn, up to the run's last. It works during and after a wait."""
        while (event := self._child.next_event()) is not False:
            if event is True:
                with self._ending_on_interrupt():
                    self._child.await_news()
            else:
                yield event

    def communicate(
        self, input: AnyStr | None = None, timeout: float | None = None
    ) -> tuple[AnyStr, AnyStr]:
        """Sends input, reads both pipes to their ends, and waits. It resumes after a timeout.

        As in subprocess, a stream that is no pipe gives None. limits.output does not bound a pipe.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        pipes = [pipe for pipe in (self.stdin, self.stdout, self.stderr) if pipe is not None]
        is_plain = deadline is None and self._unsent is None and not input
        if is_plain and len(pipes) == 1 and self.stdin is None:
            return self._read_only_pipe(pipes[0])
        if self._unsent is None:
            self._unsent = self._begin_input(input)
        elif input:
            raise ValueError("cannot send input after starting communication")
        with self._ending_on_interrupt():
            if not self._exchange(deadline) or self._child.wait(deadline) is None:
                stdout, stderr = (bytes(data) or None for data in self._received.values())
                raise subprocess.TimeoutExpired(self.args, timeout or 0, stdout, stderr)
        return self._output(self.stdout, _ffi.STDOUT), self._output(self.stderr, _ffi.STDERR)

    def _read_only_pipe(self, pipe: IO[Any]) -> tuple[Any, Any]:
        """Through its buffer, so that what an earlier readline() left there is kept."""
        with self._ending_on_interrupt(), pipe:
            data = pipe.read()
        self.wait()
        return (data, None) if pipe is self.stdout else (None, data)

    def _begin_input(self, data: Any) -> memoryview:
        if self.stdin is None or self.stdin.closed:
            if data:
                raise ValueError("there is input, and stdin is no open pipe")
            return memoryview(b"")
        with contextlib.suppress(BrokenPipeError):
            self.stdin.flush()
        if data and isinstance(self.stdin, io.TextIOWrapper):
            data = data.encode(self.stdin.encoding, self.stdin.errors)
        return memoryview(data or b"").cast("B")

    def _exchange(self, deadline: float | None) -> bool:
        if not self._unsent:
            self._close_stdin()
        with selectors.PollSelector() as selector:
            for number, stream in enumerate((self.stdin, self.stdout, self.stderr)):
                if stream is not None and not stream.closed:
                    events = selectors.EVENT_READ if number else selectors.EVENT_WRITE
                    selector.register(stream, events, (number, stream))
            while selector.get_map():
                left = time_left(deadline)
                for key, _ in selector.select(left):
                    number, stream = key.data
                    if not (self._receive(number, key.fd) if number else self._send(key.fd)):
                        selector.unregister(stream)
                        with contextlib.suppress(BrokenPipeError):
                            stream.close()
                if left == 0:
                    break
            return not selector.get_map()

    def _receive(self, number: int, descriptor: int) -> bool:
        try:
            data = os.read(descriptor, 1 << 16)
        except OSError as error:
            if error.errno != errno.EIO:  # the end of a terminal's output
                raise
            return False
        self._received[number] += data
        return bool(data)

    def _send(self, descriptor: int) -> bool:
        assert self._unsent is not None
        try:
            sent = os.write(descriptor, self._unsent[: select.PIPE_BUF])
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        return bool(self._unsent)

    def _output(self, stream: IO[Any] | None, number: int) -> Any:
        if stream is None:
            return None
        if not self._is_text:
            return bytes(self._received[number])
        data = io.BytesIO(self._received[number])
        return io.TextIOWrapper(data, self._encoding, self._errors).read()

    def _close_stdin(self) -> None:
        if self.stdin is not None:
            with contextlib.suppress(BrokenPipeError):
                self.stdin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if kind is not None:
                self._child.end()
            for stream in self.stdout, self.stderr:
                if stream is not None:
                    stream.close()
            self._close_stdin()
            if kind is None and self._child.is_ours:
                self._hang_up()
                self.wait()
        finally:
            self._child.end()
