"""Waiting for an approver without holding up the loop, or a thread of its executor."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from . import _approval
from ._approval import Approver, Reply, Request, awaiter, resolve

_T = TypeVar("_T")


async def to_own_thread(function: Callable[..., _T], *arguments: object) -> _T:
    """As asyncio.to_thread(). An approver's coroutine runs on this loop, and is cancelled too."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    outcome: Future[_T] = Future()
    left: Future[None] = Future()

    def await_on_loop(reply: Awaitable[Reply]) -> Reply:
        running = asyncio.run_coroutine_threadsafe(resolve(reply), loop)
        left.add_done_callback(lambda _: running.cancel())
        return running.result()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            awaiter.set(await_on_loop)
            try:
                outcome.set_result(function(*arguments))
            except StopIteration as failure:  # which no future of asyncio can hold
                outcome.set_exception(RuntimeError(f"the approver raised {failure!r}"))
            except BaseException as failure:
                outcome.set_exception(failure)

    # A daemon, since an abandoned prompt must not keep the interpreter from exiting.
    threading.Thread(target=context.run, args=(work,), name="sbx-approver", daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        left.set_result(None)


async def consult(approver: Approver | None, request: Request) -> Reply:
    """With no approver the answer is no."""
    if approver is None:
        return False
    if inspect.iscoroutinefunction(approver):
        return await resolve(approver(request))
    return await to_own_thread(_approval.consult, approver, request)
