"""Running a command to its end."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator
from subprocess import DEVNULL, PIPE
from typing import Any, Literal, Unpack, overload

from . import _approval, _ffi
from ._child import Child
from ._errors import Error, RefusedError, TimeoutExpired
from ._live import Handle
from ._manager import Manager, as_manager
from ._policy import Policy
from ._results import Question, Result
from ._spec import Args, Options, Spec, Stream


class StreamOptions(Options, total=False):
    """The keywords of whatever starts a command."""

    policy: Policy | Manager | Handle | None
    stdin: Stream
    stdout: Stream
    stderr: Stream


class ProcessOptions(StreamOptions, total=False):
    """The keywords of Popen and its asyncio counterpart."""

    terminal: tuple[int, int] | None


class RunOptions(StreamOptions, total=False):
    """The keywords of run(), but for those that choose between bytes and text."""

    input: str | bytes | None
    capture_output: bool
    check: bool
    escalate: bool


class Job:
    """The steps of run(), of which asyncio replaces complete()."""

    def __init__(
        self,
        args: Args,
        text: bool,
        encoding: str | None,
        errors: str | None,
        options: RunOptions,
    ) -> None:
        self._is_text = text or bool(encoding or errors)
        self._encoding, self._errors = encoding, errors
        self._check = options.pop("check", False)
        self._escalate = options.pop("escalate", False)
        self._timeout = options.get("timeout")
        policy = options.pop("policy", None)
        if self._escalate and isinstance(policy, Handle):
            raise ValueError("escalate may not be used in a live sandbox: grant() widens it")
        self._not_retried: str | None = None
        data = options.pop("input", None)
        stdin = options.pop("stdin", None)
        stdout, stderr = options.pop("stdout", None), options.pop("stderr", None)
        if options.pop("capture_output", False):
            if stdout is not None or stderr is not None:
                raise ValueError("stdout and stderr may not be used with capture_output")
            stdout = stderr = PIPE
        if data is not None and stdin is not None:
            raise ValueError("stdin and input may not both be used")

        manager = policy if isinstance(policy, Handle) else as_manager(policy)
        spec = Spec(args, options)
        if data is not None:
            spec.set_input(self._encode(data))
        elif stdin not in (PIPE, DEVNULL):
            spec.set_stream(_ffi.STDIN, stdin, _ffi.NULL)
        spec.set_stream(_ffi.STDOUT, stdout, _ffi.CAPTURE)
        spec.set_stream(_ffi.STDERR, stderr, _ffi.CAPTURE)
        self.args = spec.args
        self.approver = manager._approver
        self.env = manager._admit(spec)
        self.asks: bool = _ffi.lib.sbx_exec_env_asks(self.env)
        self._request = _approval.describe(spec.pointer, (), None) if self.asks else None
        self._failure: Exception | None = None

    def _wrap(self, stream: io.BytesIO) -> io.TextIOWrapper:
        return io.TextIOWrapper(stream, self._encoding, self._errors, write_through=True)

    def _encode(self, data: str | bytes) -> bytes:
        if isinstance(data, str) != self._is_text:
            raise TypeError(f"input must be {'str' if self._is_text else 'bytes'} in this mode")
        if not isinstance(data, str):
            return bytes(memoryview(data))
        with self._wrap(encoded := io.BytesIO()) as wrapper:
            wrapper.write(data)
            return encoded.getvalue()

    def _decode(self, data: bytes, truncated: bool) -> str:
        wrapper = self._wrap(io.BytesIO(data))
        # The cut may have gone through a character.
        if truncated and self._errors is None:
            wrapper.reconfigure(errors="replace")
        return wrapper.read()

    def complete(self) -> Result[bytes]:
        while True:
            child = Child(self.args)
            try:
                child.start(self.env)
                result = self._serve(child) if self.asks else child.wait_alone()
            finally:
                child.end()
            if not (self.wants_retry(result) and self.ask_to_retry(child)):
                return result

    def _serve(self, child: Child) -> Result[bytes]:
        while (event := child.next_event()) is not False:
            if event is True:
                child.await_news()
            elif isinstance(event, Question) and child.poll() is None:
                with self.answering(child, event) as request:
                    reply = self.approver is not None and _approval.consult(self.approver, request)
                    child.answer(event.id, reply)
        return child.poll() or child.wait_alone()

    @contextlib.contextmanager
    def answering(self, child: Child, question: Question) -> Iterator[_approval.Request]:
        """A failure is a no, to this question and to the rest. finish() raises it."""
        assert self._request is not None and question.denial.grant is not None
        try:
            yield dataclasses.replace(
                self._request, grants=(question.denial.grant,), waiting=question.denial
            )
        except Exception as failure:
            self._failure, self.approver = self._failure or failure, None
            # An answer that failed has closed the question already.
            with contextlib.suppress(Error):
                child.answer(question.id, False)

    def wants_retry(self, result: Result[bytes]) -> bool:
        return self._escalate and result.denied and not self.asks

    def ask_to_retry(self, denied: Child) -> bool:
        try:
            self.env = _approval.admit(
                self.approver, _ffi.lib.sbx_escalate, self.env, denied.result_pointer
            )
        except Error as error:
            self._not_retried = f"not retried: {error}"
            return False
        return True

    def finish(self, result: Result[Any]) -> Result[Any]:
        if self._not_retried:
            result = dataclasses.replace(result, warnings=(*result.warnings, self._not_retried))
        timed_out = self._timeout is not None and result.outcome == "timeout"
        if self._is_text:
            cut = result.truncated or timed_out
            stdout, stderr = self._decode(result.stdout, cut), self._decode(result.stderr, cut)
            result = dataclasses.replace(result, stdout=stdout, stderr=stderr)
        if self._failure is not None:
            refusal = RefusedError(f"the approver refused a call: it raised {self._failure!r}")
            refusal.result = result
            raise refusal from self._failure
        if timed_out:
            raise TimeoutExpired(result, _ffi.lib.sbx_exec_env_timeout(self.env) / 1000)
        if self._check:
            result.check_returncode()
        return result


@overload
def run(
    args: Args, *, text: Literal[False] = False, **options: Unpack[RunOptions]
) -> Result[bytes]: ...
@overload
def run(
    args: Args,
    *,
    text: Literal[True],
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[str]: ...
@overload
def run(
    args: Args, *, encoding: str, errors: str | None = None, **options: Unpack[RunOptions]
) -> Result[str]: ...
@overload
def run(
    args: Args,
    *,
    text: bool = False,
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[Any]: ...
def run(
    args: Args,
    *,
    text: bool = False,
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[Any]:
    """Runs a command under a policy, as subprocess.run() would without one.

    Any exception while it waits, such as KeyboardInterrupt, ends the whole tree first. Under the
    key ask, a refused call waits for the manager's approver. Otherwise, with escalate, a denied
    command runs again for as long as the approver grants more.
    """
    job = Job(args, text, encoding, errors, options)
    return job.finish(job.complete())
