"""Carrying a question to the approver, and nothing but its plain yes back into C."""

import threading
from collections.abc import Callable
from ctypes import byref
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._errors import RefusedError
from ._ffi import APPROVER, ExecEnvPointer, call, decode, decode_all, lib
from ._results import Result, read_result


@dataclass(frozen=True)
class Request:
    """What an approver is asked. denied is the run that needed the grants, if there was one."""

    args: tuple[str, ...]
    grants: tuple[str, ...]
    cwd: str | None
    risk: str | None
    justification: str | None
    denied: Result[bytes] | None


Approver: TypeAlias = Callable[[Request], bool]


@dataclass
class _Question:
    approver: Approver
    approved: bool = False
    failure: BaseException | None = None


_thread = threading.local()


def _ask(_context: int | None, spec: int, grants: Any, denied: int | None) -> bool:
    question: _Question = _thread.question
    try:
        args = decode_all(lib.sbx_spec_argv(spec))
        answer: object = question.approver(
            Request(
                args=args,
                grants=decode_all(grants),
                cwd=decode(lib.sbx_spec_cwd(spec)),
                risk=decode(lib.sbx_risk_name(lib.sbx_spec_risk(spec))),
                justification=decode(lib.sbx_spec_justification(spec)),
                denied=read_result(denied, args) if denied else None,
            )
        )
        # A coroutine and the string "no" are both true.
        if not isinstance(answer, bool):
            raise TypeError(f"an approver must return a bool, not {type(answer).__name__}")
        question.approved = answer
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
