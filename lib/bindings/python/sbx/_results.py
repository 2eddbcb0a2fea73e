"""What the library reports, copied into plain values that pickle."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import AnyStr, Generic, NamedTuple, TypeAlias

from ._errors import CalledProcessError, TruncatedError
from ._ffi import (
    EVENT_ASK,
    EVENT_DENIAL,
    EVENT_LISTEN,
    EventPointer,
    ResultPointer,
    decode,
    decode_all,
    lib,
)


@dataclass(frozen=True)
class Denial:
    """An access that the policy refused. The command chose target: escape it before showing it."""

    op: str
    target: str
    program: str | None
    count: int
    routine: bool
    grant: str | None
    rule: str = field(default="", compare=False)
    advice: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Listen:
    """A TCP server has started. Unless host_port leads to it, grant would publish it."""

    port: int
    host_port: int | None
    grant: str | None


@dataclass(frozen=True)
class Question:
    """Under the key ask, a call waits for the process's answer(). denial is what a no makes it."""

    id: int
    denial: Denial


Event: TypeAlias = Denial | Listen | Question


@dataclass(frozen=True)
class Verdict:
    """The answer of Manager.check(). It is true if the access is allowed."""

    allowed: bool
    target: str
    rule: str
    grant: str | None
    advice: str | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.allowed


class Change(NamedTuple):
    """A path that was "added", "modified" or "deleted". It is absolute outside the workspace."""

    path: str
    kind: str


@dataclass(frozen=True)
class Result(Generic[AnyStr]):
    """How a run ended: a subprocess.CompletedProcess with the fields of sbx_result(3)."""

    args: tuple[str, ...]
    returncode: int
    stdout: AnyStr
    stderr: AnyStr
    truncated: bool
    stdout_dropped: int
    stderr_dropped: int
    backend: str
    outcome: str
    limit: str | None
    wall_ms: float
    cpu_ms: float
    max_rss_kb: int
    leftovers_killed: int
    waived: tuple[str, ...]
    warnings: tuple[str, ...]
    env_dropped: tuple[str, ...]
    denied: bool
    denials_observed: bool
    denials: tuple[Denial, ...]
    changes: tuple[Change, ...] = ()
    changes_id: str | None = None

    def check_returncode(self) -> None:
        """Raises CalledProcessError unless returncode is 0 and the output is whole."""
        if self.returncode:
            raise CalledProcessError(self)
        if self.truncated:
            raise TruncatedError(self)


def _read_denial(denial: int) -> Denial:
    return Denial(
        op=lib.sbx_op_name(lib.sbx_denial_op(denial)).decode(),
        target=os.fsdecode(lib.sbx_denial_target(denial)),
        program=decode(lib.sbx_denial_program(denial)),
        count=lib.sbx_denial_count(denial),
        routine=lib.sbx_denial_routine(denial),
        grant=decode(lib.sbx_denial_grant(denial)),
        rule=os.fsdecode(lib.sbx_denial_rule(denial)),
        advice=decode(lib.sbx_denial_advice(denial)),
    )


def read_event(event: EventPointer) -> Event | None:
    """None for a type of a later release."""
    kind = lib.sbx_event_type(event)
    if kind == EVENT_DENIAL:
        return _read_denial(lib.sbx_event_denial(event))
    if kind == EVENT_ASK:
        return Question(lib.sbx_event_id(event), _read_denial(lib.sbx_event_denial(event)))
    if kind == EVENT_LISTEN:
        host_port = lib.sbx_event_host_port(event) or None
        return Listen(lib.sbx_event_port(event), host_port, decode(lib.sbx_event_grant(event)))
    return None


def _read_denials(result: ResultPointer | int) -> tuple[Denial, ...]:
    denials: list[Denial] = []
    while denial := lib.sbx_result_denial(result, len(denials)):
        denials.append(_read_denial(denial))
    return tuple(denials)


def read_changes(accessor: Callable[..., bytes | None], owner: object) -> tuple[Change, ...]:
    changes: list[Change] = []
    kind = ctypes.c_int()
    while (path := accessor(owner, len(changes), ctypes.byref(kind))) is not None:
        changes.append(Change(os.fsdecode(path), lib.sbx_change_kind_name(kind).decode()))
    return tuple(changes)


def read_result(result: ResultPointer | int, args: tuple[str, ...]) -> Result[bytes]:
    outcome = lib.sbx_outcome_name(lib.sbx_result_outcome(result)).decode()
    signal = lib.sbx_result_signal(result)
    out_length, err_length = ctypes.c_size_t(), ctypes.c_size_t()
    out = lib.sbx_result_stdout(result, ctypes.byref(out_length))
    err = lib.sbx_result_stderr(result, ctypes.byref(err_length))
    changes_id = decode(lib.sbx_result_changes_id(result))
    # A frozen class's own __init__ is slow enough to show in the time of a launch.
    made: Result[bytes] = object.__new__(Result)
    vars(made).update(
        args=args,
        returncode=-signal if signal and outcome != "timeout" else lib.sbx_result_status(result),
        stdout=ctypes.string_at(out, out_length.value) if out_length else b"",
        stderr=ctypes.string_at(err, err_length.value) if err_length else b"",
        truncated=lib.sbx_result_truncated(result),
        stdout_dropped=lib.sbx_result_stdout_dropped(result),
        stderr_dropped=lib.sbx_result_stderr_dropped(result),
        backend=lib.sbx_backend_name(lib.sbx_result_backend(result)).decode(),
        outcome=outcome,
        limit=decode(lib.sbx_result_limit(result)),
        wall_ms=lib.sbx_result_wall_ms(result),
        cpu_ms=lib.sbx_result_cpu_ms(result),
        max_rss_kb=lib.sbx_result_max_rss_kb(result),
        leftovers_killed=lib.sbx_result_leftovers_killed(result),
        waived=decode_all(lib.sbx_result_waived(result)),
        warnings=decode_all(lib.sbx_result_warnings(result)),
        env_dropped=decode_all(lib.sbx_result_env_dropped(result)),
        denied=lib.sbx_result_denied(result),
        denials_observed=lib.sbx_result_denials_observed(result),
        denials=_read_denials(result),
        changes=read_changes(lib.sbx_result_change, result) if changes_id else (),
        changes_id=changes_id,
    )
    return made
