"""sbx for asyncio. Cancelling a task ends the tree that it was running.

Whatever may block is done in the loop's default executor. An approver can take minutes, so it gets
a thread of its own, or runs on the loop if it is a coroutine.
"""

import asyncio
import contextlib
import errno
import functools
import os
from collections.abc import AsyncIterator, Callable, Mapping
from types import TracebackType
from typing import Any, Literal, Self, TypeVar, Unpack, overload

from . import _aio_approval, _changes, _ffi, _sandbox
from ._approval import Approver
from ._changes import Paths
from ._child import Child
from ._errors import Error
from ._live import Handle
from ._manager import Manager
from ._policy import Policy
from ._popen import Controls, prepare
from ._results import Change, Event, Question, Result
from ._run import Job, ProcessOptions, RunOptions, StreamOptions
from ._snippet import Snippet, SnippetResult
from ._spec import Args

__all__ = [
    "ChangeSet",
    "Process",
    "Sandbox",
    "create_subprocess_exec",
    "list_changes",
    "list_sandboxes",
    "run",
    "run_python",
]

_T = TypeVar("_T")


async def _see_through(future: "asyncio.Future[_T]") -> _T:
    """Puts cancellation off until the future is done."""
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is None:
        return future.result()
    if not future.cancelled():
        future.exception()  # or asyncio would log it as never retrieved
    raise cancelled


async def _finish_in_thread(function: Callable[..., _T], *arguments: object) -> _T:
    """Unlike with asyncio.to_thread(), the call is over when a cancellation goes on."""
    loop = asyncio.get_running_loop()
    return await _see_through(loop.run_in_executor(None, function, *arguments))


async def _await_news(child: Child) -> None:
    loop = asyncio.get_running_loop()
    if (descriptor := child.watch()) is not None:
        news = asyncio.Event()
        try:
            loop.add_reader(descriptor, news.set)
            await news.wait()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)


async def _wait(child: Child) -> Result[bytes]:
    while True:
        await _await_news(child)
        if (result := child.poll()) is not None:
            return result
        await asyncio.sleep(child.pause)


async def _events(child: Child) -> AsyncIterator[Event]:
    while (event := child.next_event()) is not False:
        if event is True:
            await _await_news(child)
        else:
            yield event


async def _answer_all(job: Job, child: Child) -> None:
    async for event in _events(child):
        if isinstance(event, Question) and child.poll() is None:
            with job.answering(child, event) as request:
                child.answer(event.id, await _aio_approval.consult(job.approver, request))


async def _serve(job: Job, child: Child) -> Result[bytes]:
    """The command can end while the approver thinks, which is then cancelled."""
    answering = asyncio.create_task(_answer_all(job, child))
    ending = asyncio.create_task(_wait(child))
    try:
        await asyncio.wait([answering, ending], return_when=asyncio.FIRST_COMPLETED)
        if answering.done():
            answering.result()
        return await ending
    finally:
        answering.cancel()
        ending.cancel()


async def _admit(options: StreamOptions, function: Callable[..., _T], *arguments: object) -> _T:
    """Calls a function that may put a command's own request to the approver."""
    if options.get("grants") or options.get("preference") == "forbid":
        return await _aio_approval.to_own_thread(function, *arguments)
    return await asyncio.to_thread(function, *arguments)


async def _end(child: Child) -> None:
    if child.is_live and child.is_ours:
        # At once, since the executor may be busy.
        with contextlib.suppress(Error):
            child.kill()
        await _finish_in_thread(child.end)


@overload
async def run(
    args: Args, *, text: Literal[False] = False, **options: Unpack[RunOptions]
) -> Result[bytes]: ...
@overload
async def run(
    args: Args,
    *,
    text: Literal[True],
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[str]: ...
@overload
async def run(
    args: Args, *, encoding: str, errors: str | None = None, **options: Unpack[RunOptions]
) -> Result[str]: ...
@overload
async def run(
    args: Args,
    *,
    text: bool = False,
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[Any]: ...
async def run(
    args: Args,
    *,
    text: bool = False,
    encoding: str | None = None,
    errors: str | None = None,
    **options: Unpack[RunOptions],
) -> Result[Any]:
    """As sbx.run(). If the task is cancelled, the tree is gone before CancelledError goes on."""
    job = await _admit(options, Job, args, text, encoding, errors, options)
    return job.finish(await _complete(job))


async def _complete(job: Job) -> Result[bytes]:
    while True:
        child = Child(job.args)
        try:
            await _finish_in_thread(child.start, job.env)
            result = await (_serve(job, child) if job.asks else _wait(child))
        finally:
            await _end(child)
        if not (
            job.wants_retry(result) and await _aio_approval.to_own_thread(job.ask_to_retry, child)
        ):
            return result


async def run_python(
    code: str,
    inputs: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    timeout: float | None = None,
    restricted: bool = False,
    policy: Policy | Handle | None = None,
    check: bool = False,
) -> SnippetResult:
    """As sbx.run_python()."""
    snippet = await asyncio.to_thread(Snippet, code, inputs, preset, timeout, restricted, policy)
    return await asyncio.to_thread(snippet.finish, await _complete(snippet.job), check)


class _OutputProtocol(asyncio.StreamReaderProtocol):
    """Linux ends a terminal's output with EIO, which this takes for the end of the file."""

    def connection_lost(self, exc: Exception | None) -> None:
        has_ended = isinstance(exc, OSError) and exc.errno == errno.EIO
        super().connection_lost(None if has_ended else exc)


class Process(Controls):
    """A running command, like asyncio.subprocess.Process.

    The tree ends when an exception or a cancellation leaves its async with block or communicate(),
    and when the object is collected. A cancelled wait() leaves it running.
    """

    def __init__(self, child: Child) -> None:
        self._child = child
        self._readers: list[asyncio.ReadTransport] = []
        self.stdin: asyncio.StreamWriter | None = None
        self.stdout: asyncio.StreamReader | None = None
        self.stderr: asyncio.StreamReader | None = None

    async def _connect(self, limit: int) -> None:
        loop = asyncio.get_running_loop()
        if pipe := self._child.take_stream(_ffi.STDIN):
            protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
            transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
            self.stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        self.stdout = await self._connect_reader(_ffi.STDOUT, limit)
        self.stderr = await self._connect_reader(_ffi.STDERR, limit)

    async def _connect_reader(self, number: int, limit: int) -> asyncio.StreamReader | None:
        if (pipe := self._child.take_stream(number)) is None:
            return None
        reader = asyncio.StreamReader(limit)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: _OutputProtocol(reader), pipe
        )
        self._readers.append(transport)
        return reader

    async def wait(self) -> int:
        """Waits for the end, and gives the return code."""
        result = await _wait(self._child)
        if self.stdin is not None:
            self.stdin.close()
        return result.returncode

    async def events(self) -> AsyncIterator[Event]:
        """Waits for each event in turn, up to the run's last. It works during and after a wait."""
        async for event in _events(self._child):
            yield event

    async def communicate(self, input: bytes | None = None) -> tuple[bytes, bytes]:
        """Sends input, reads both pipes to their ends, and waits.

        As in asyncio, a stream that is no pipe gives None. limits.output does not bound a pipe.
        """
        if input and self.stdin is None:
            raise ValueError("there is input, and stdin is no pipe")
        try:
            _, stdout, stderr = await asyncio.gather(
                self._feed(input), self._drain(self.stdout), self._drain(self.stderr)
            )
            await self.wait()
        finally:
            await self._close()
        return stdout, stderr

    async def _feed(self, data: bytes | None) -> None:
        if self.stdin is not None:
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                if data:
                    self.stdin.write(data)
                    await self.stdin.drain()
            self.stdin.close()

    @staticmethod
    async def _drain(reader: asyncio.StreamReader | None) -> Any:
        return None if reader is None else await reader.read()

    def _close_pipes(self) -> None:
        if self.stdin is not None:
            self.stdin.close()
        for transport in self._readers:
            transport.close()

    async def _close(self) -> None:
        try:
            await _end(self._child)
        finally:
            self._close_pipes()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if kind is None and self._child.is_ours:
                self._close_pipes()
                self._hang_up()
                await self.wait()
        finally:
            await self._close()


async def create_subprocess_exec(
    program: _ffi.Text, *args: _ffi.Text, limit: int = 1 << 16, **options: Unpack[ProcessOptions]
) -> Process:
    """As asyncio.create_subprocess_exec(), with the keywords of sbx.Popen for bytes."""
    child, env = await _admit(options, prepare, [program, *args], options)
    process = Process(child)
    try:
        await _finish_in_thread(child.start, env)
        await process._connect(limit)
    except BaseException:
        await process._close()
        raise
    return process


class Sandbox(_sandbox.Shared):
    """As sbx.Sandbox, but it starts with its async with block, or with start().

    Cancelling a task ends the command that it was running, and no other.
    """

    run = _sandbox.Within(run)
    create_subprocess_exec = _sandbox.Within(create_subprocess_exec)
    run_python = _sandbox.Within(run_python)

    def __init__(self, policy: Policy | Manager | None = None, *, name: str | None = None) -> None:
        self._handle = Handle()
        self._handle.name = name
        self._policy = policy
        self._is_new = True

    async def start(self) -> Self:
        """If the task is cancelled meanwhile, no sandbox is left."""
        if not self._is_new:
            raise RuntimeError("a Sandbox can be started only once")
        self._is_new = False
        try:
            await _finish_in_thread(_sandbox.start, self._handle, self._policy, self.name)
        except BaseException:
            await _finish_in_thread(self._handle.undo_start)
            raise
        return self

    @classmethod
    async def open(cls, name: str, *, approver: Approver | None = None) -> Self:
        """A named sandbox that any process of this user has started."""
        box = cls()
        box._is_new = False
        await asyncio.to_thread(box._handle.open, name, approver)
        return box

    async def grant(self, grant: str) -> None:
        """As in sbx.Sandbox. If the task is cancelled meanwhile, the grant is still made."""
        await _finish_in_thread(self._handle.grant, grant)

    async def host_port(self, port: int) -> int:
        """As in sbx.Sandbox."""
        return await asyncio.to_thread(self._handle.host_port, port)

    async def status(self) -> dict[str, Any]:
        """As in sbx.Sandbox."""
        return await asyncio.to_thread(self._handle.status)

    async def stop(self) -> None:
        """As in sbx.Sandbox. A cancellation goes on once the sandbox is gone."""
        await _finish_in_thread(self._handle.stop)

    async def close(self) -> None:
        """As in sbx.Sandbox."""
        await _finish_in_thread(self._handle.close)

    async def __aenter__(self) -> Self:
        return await self.start() if self._is_new else self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await _finish_in_thread(self._handle.leave, kind)


async def list_sandboxes() -> list[dict[str, Any]]:
    """As sbx.list_sandboxes()."""
    return await asyncio.to_thread(_sandbox.list_sandboxes)


class ChangeSet:
    """As sbx.ChangeSet. A cancelled undo(), apply() or drop() is finished first."""

    def __init__(self, blocking: _changes.ChangeSet) -> None:
        self._set = blocking
        self.id = blocking.id

    @classmethod
    async def open(cls, id: str | None, /, *, policy: Policy | Manager | None = None) -> Self:
        """As in sbx.ChangeSet."""
        return cls(await asyncio.to_thread(_changes.ChangeSet.open, id, policy=policy))

    @classmethod
    async def newest(cls, *, policy: Policy | Manager | None = None) -> Self:
        """As in sbx.ChangeSet."""
        return cls(await asyncio.to_thread(_changes.ChangeSet.newest, policy=policy))

    async def changes(self) -> tuple[Change, ...]:
        """As in sbx.ChangeSet."""
        return await asyncio.to_thread(self._set.changes)

    async def status(self) -> dict[str, Any]:
        """As in sbx.ChangeSet."""
        return await asyncio.to_thread(self._set.status)

    async def diff(self, paths: Paths = None, *, stat: bool = False) -> bytes:
        """As in sbx.ChangeSet."""
        return await asyncio.to_thread(self._set.diff, paths, stat=stat)

    async def undo(self, paths: Paths = None, *, force: bool = False) -> Self | None:
        """As in sbx.ChangeSet."""
        made = await _finish_in_thread(functools.partial(self._set.undo, paths, force=force))
        return None if made is None else type(self)(made)

    async def apply(self, paths: Paths = None, *, force: bool = False) -> Self | None:
        """As in sbx.ChangeSet."""
        made = await _finish_in_thread(functools.partial(self._set.apply, paths, force=force))
        return None if made is None else type(self)(made)

    async def drop(self) -> None:
        """As in sbx.ChangeSet."""
        await _finish_in_thread(self._set.drop)


async def list_changes(*, policy: Policy | Manager | None = None) -> list[dict[str, Any]]:
    """As sbx.list_changes()."""
    return await asyncio.to_thread(_changes.list_changes, policy=policy)
