"""Carrying a request to the approver, and nothing but its plain answer back into C."""

import enum
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from ctypes import byref
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._errors import RefusedError
from ._ffi import APPROVER, ExecEnvPointer, SpecPointer, call, decode, decode_all, lib
from ._results import Denial, Result, read_result


@dataclass(frozen=True)
class Request:
    """What an approver is asked.

    denied is the run that needed the grants, if the command is to run again. waiting is the call
    that waits for this answer, under the key ask.
    """

    args: tuple[str, ...]
    grants: tuple[str, ...]
    cwd: str | None
    risk: str | None
    justification: str | None
    denied: Result[bytes] | None
    waiting: Denial | None = None


class Answer(enum.Enum):
    """ONCE allows the call that waits, and ALWAYS its grant for the rest of the sandbox's life."""

    NO = 0
    ONCE = 1
    ALWAYS = 2

    def __bool__(self) -> bool:
        return self is not Answer.NO


@dataclass(frozen=True)
class Grant:
    """The answer ALWAYS, with a setting such as "write=/srv/out/" in place of the suggested one."""

    setting: str


Reply: TypeAlias = bool | Answer | Grant
Approver: TypeAlias = Callable[[Request], Reply | Awaitable[Reply]]


def read_reply(reply: object) -> tuple[Answer, str | None]:
    """Goes by type, since the string "no" is true."""
    if isinstance(reply, bool):
        return Answer.ALWAYS if reply else Answer.NO, None
    if isinstance(reply, Answer):
        return reply, None
    if isinstance(reply, Grant):
        return Answer.ALWAYS, reply.setting
    raise TypeError(f"expected a bool, an Answer or a Grant, not {type(reply).__name__}")


def describe(spec: SpecPointer | int, grants: tuple[str, ...], denied: int | None) -> Request:
    args = decode_all(lib.sbx_spec_argv(spec))
    return Request(
        args=args,
        grants=grants,
        cwd=decode(lib.sbx_spec_cwd(spec)),
        risk=decode(lib.sbx_risk_name(lib.sbx_spec_risk(spec))),
        justification=decode(lib.sbx_spec_justification(spec)),
        denied=read_result(denied, args) if denied else None,
    )


async def resolve(reply: Awaitable[Reply]) -> Reply:
    return await reply


def _await_on_new_loop(reply: Awaitable[Reply]) -> Reply:
    import asyncio  # slow to import

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        if isinstance(reply, Coroutine):
            reply.close()
        raise RuntimeError("a coroutine cannot answer while this call blocks its loop: use sbx.aio")
    return asyncio.run(resolve(reply))


# sbx.aio sets this, so that a coroutine runs on the loop of the task that started the command.
awaiter: ContextVar[Callable[[Awaitable[Reply]], Reply]] = ContextVar(
    "awaiter", default=_await_on_new_loop
)


def consult(approver: Approver, request: Request) -> Reply:
    """Blocks until the approver has answered, whether or not it is a coroutine."""
    reply = approver(request)
    return awaiter.get()(reply) if isinstance(reply, Awaitable) else reply


@dataclass
class _Question:
    approver: Approver
    approved: bool = False
    failure: BaseException | None = None


_thread = threading.local()


def _ask(_context: int | None, spec: int, grants: Any, denied: int | None) -> bool:
    question: _Question = _thread.question
    try:
        request = describe(spec, decode_all(grants), denied)
        answer, other = read_reply(consult(question.approver, request))
        if other is not None:
            raise ValueError("only a call that waits can be given another grant")
        question.approved = bool(answer)
    except BaseException as failure:
        question.failure = failure
    return question.approved


callback = APPROVER(_ask)


def admit(
    approver: Approver | None, function: Callable[..., int], *arguments: object
) -> ExecEnvPointer:
    """Calls sbx_transform() or sbx_escalate(), either of which may ask the approver."""
    env = ExecEnvPointer()
    if approver is None:
        call(function, *arguments, byref(env))
        return env
    question, outer = _Question(approver), getattr(_thread, "question", None)
    _thread.question = question
    try:
        call(function, *arguments, byref(env))
    except RefusedError as refusal:
        if question.failure is None:
            raise
        if not isinstance(question.failure, Exception):
            raise question.failure from None
        message = f"{refusal}: it raised {question.failure!r}"
        raise RefusedError(message) from question.failure
    finally:
        _thread.question = outer
    # A signal handler can raise in _ask() outside its try, and ctypes then returns any value to C.
    if lib.sbx_exec_env_grants(env)[0] and not question.approved:
        raise RefusedError("the approver was interrupted")
    return env
