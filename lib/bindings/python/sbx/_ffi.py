"""sbx.h through ctypes, which releases the GIL for each call."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_void_p,
)
from typing import Any, ClassVar, TypeAlias

from ._errors import Error, PolicyError, RefusedError, UnsupportedError

Text: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

EAGAIN = -10
STDIN, STDOUT, STDERR = range(3)
EVENT_DENIAL, EVENT_LISTEN, EVENT_ASK = range(3)
CHANGES_FORCE, CHANGES_STAT = 1, 2
CAPTURE, PIPE, INHERIT, NULL, MERGE = range(1, 6)

STRINGS = POINTER(c_char_p)
APPROVER = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, STRINGS, c_void_p)
LOGGER = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


def _load() -> ctypes.CDLL:
    name = "libsbx.1.dylib" if sys.platform == "darwin" else "libsbx.so.1"
    bundled = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native", "lib", name)
    try:
        return ctypes.CDLL(bundled if os.path.exists(bundled) else name)
    except OSError as error:
        raise ImportError(f"cannot load libsbx: {error}") from error


lib = _load()


def _declare(returns: Any, **functions: list[Any]) -> None:
    for name, arguments in functions.items():
        function = getattr(lib, f"sbx_{name}")
        function.restype = returns
        function.argtypes = arguments


_P = c_void_p
_declare(
    c_int,
    error_code=[_P],
    policy_parse=[c_char_p, _P, _P],
    policy_load=[c_char_p, _P, _P],
    policy_set=[_P, c_char_p, c_char_p, _P],
    spec_new=[STRINGS, _P, _P],
    spec_set_arg0=[_P, c_char_p, _P],
    spec_set_cwd=[_P, c_char_p, _P],
    spec_set_env=[_P, c_char_p, c_char_p, _P],
    spec_clear_env=[_P, _P],
    spec_add_mount=[_P, c_char_p, c_char_p, c_bool, _P],
    spec_set_timeout=[_P, c_int64, _P],
    spec_set_input=[_P, c_char_p, c_size_t, _P],
    spec_set_stream=[_P, c_int, c_int, _P],
    spec_set_stream_fd=[_P, c_int, c_int, _P],
    spec_set_pty=[_P, c_uint, c_uint, _P],
    spec_set_preference=[_P, c_int, _P],
    spec_set_risk=[_P, c_int, _P],
    spec_set_justification=[_P, c_char_p, _P],
    spec_request_grant=[_P, c_char_p, _P],
    spec_risk=[_P],
    risk_parse=[c_char_p, _P, _P],
    manager_new=[_P, _P, _P],
    manager_set_approver=[_P, APPROVER, _P, _P],
    manager_set_logger=[_P, LOGGER, _P, _P],
    select=[_P, _P, _P, _P],
    explain=[_P, _P, _P],
    doctor_json=[_P, _P, _P],
    transform=[_P, _P, _P, _P],
    escalate=[_P, _P, _P, _P],
    exec_env_export=[_P, _P, _P, _P],
    exec_env_backend=[_P],
    exec_env_json=[_P, _P, _P],
    sandbox_start=[_P, c_char_p, _P, _P],
    sandbox_open=[c_char_p, _P, _P],
    sandbox_transform=[_P, _P, _P, _P],
    sandbox_grant=[_P, c_char_p, _P],
    sandbox_host_port=[_P, c_uint, _P, _P],
    sandbox_json=[_P, _P, _P],
    sandbox_list_json=[_P, _P],
    sandbox_stop=[_P, _P],
    spawn=[_P, _P, _P],
    process_fd=[_P],
    process_stream_fd=[_P, c_int],
    process_wait=[_P, c_int64, _P, _P],
    process_signal=[_P, c_int, _P],
    process_cancel=[_P, _P],
    process_resize=[_P, c_uint, c_uint, _P],
    process_next_event=[_P, _P, _P],
    process_answer=[_P, c_int64, c_int, c_char_p, _P],
    event_type=[_P],
    event_port=[_P],
    event_host_port=[_P],
    result_backend=[_P],
    result_outcome=[_P],
    result_signal=[_P],
    result_status=[_P],
    denial_op=[_P],
    check=[_P, c_int, c_char_p, _P, _P],
    changes_list_json=[_P, _P, _P],
    changes_open=[_P, c_char_p, _P, _P],
    changes_json=[_P, _P, _P],
    changes_diff=[_P, STRINGS, c_uint, _P, _P],
    changes_undo=[_P, STRINGS, c_uint, _P, _P],
    changes_apply=[_P, STRINGS, c_uint, _P, _P],
    changes_drop=[_P, _P],
)
_declare(
    c_char_p,
    version=[],
    error_message=[_P],
    error_name=[c_int],
    risk_name=[c_int],
    backend_name=[c_int],
    outcome_name=[c_int],
    op_name=[c_int],
    spec_cwd=[_P],
    spec_justification=[_P],
    exec_env_cwd=[_P],
    sandbox_name=[_P],
    result_limit=[_P],
    denial_target=[_P],
    denial_program=[_P],
    denial_grant=[_P],
    denial_rule=[_P],
    denial_advice=[_P],
    event_grant=[_P],
    verdict_target=[_P],
    verdict_rule=[_P],
    verdict_grant=[_P],
    verdict_advice=[_P],
    change_kind_name=[c_int],
    result_changes_id=[_P],
    result_change=[_P, c_size_t, _P],
    changes_id=[_P],
    changes_path=[_P, c_size_t, _P],
    changes_conflict=[_P, c_size_t],
)
_declare(
    STRINGS,
    spec_argv=[_P],
    exec_env_command_env=[_P],
    exec_env_grants=[_P],
    exec_env_waived=[_P],
    exec_env_warnings=[_P],
    result_waived=[_P],
    result_warnings=[_P],
    result_env_dropped=[_P],
)
_declare(
    c_bool,
    likely_denied=[_P, c_int, c_char_p, c_size_t],
    exec_env_asks=[_P],
    result_truncated=[_P],
    result_denied=[_P],
    result_denials_observed=[_P],
    denial_routine=[_P],
    verdict_allowed=[_P],
)
_declare(
    c_int64,
    exec_env_timeout=[_P],
    result_stdout_dropped=[_P],
    result_stderr_dropped=[_P],
    result_max_rss_kb=[_P],
    result_leftovers_killed=[_P],
    denial_count=[_P],
    event_id=[_P],
)
_declare(c_double, result_wall_ms=[_P], result_cpu_ms=[_P])
_declare(_P, result_stdout=[_P, _P], result_stderr=[_P, _P], result_denial=[_P, c_size_t])
_declare(_P, event_denial=[_P])
_declare(
    None,
    process_close_stream=[_P, c_int],
    string_free=[_P],
    error_free=[_P],
    policy_free=[_P],
    spec_free=[_P],
    manager_free=[_P],
    exec_env_free=[_P],
    sandbox_free=[_P],
    process_free=[_P],
    event_free=[_P],
    result_free=[_P],
    verdict_free=[_P],
    changes_free=[_P],
)


class Owned(c_void_p):
    """A pointer that frees its object.

    C writes straight into it, so no interrupt can come between making an object and owning it.
    """

    free: ClassVar[Any]

    def release(self) -> None:
        address, self.value = self.value, None
        self.free(address)

    def __del__(self) -> None:
        self.free(self)


class StringPointer(Owned):
    free = lib.sbx_string_free


class PolicyPointer(Owned):
    free = lib.sbx_policy_free


class SpecPointer(Owned):
    free = lib.sbx_spec_free


class ManagerPointer(Owned):
    free = lib.sbx_manager_free


class SandboxPointer(Owned):
    free = lib.sbx_sandbox_free


class ExecEnvPointer(Owned):
    free = lib.sbx_exec_env_free
    sandbox: SandboxPointer | None = None


class ProcessPointer(Owned):
    free = lib.sbx_process_free


class EventPointer(Owned):
    free = lib.sbx_event_free


class ResultPointer(Owned):
    free = lib.sbx_result_free


class VerdictPointer(Owned):
    free = lib.sbx_verdict_free


class ChangesPointer(Owned):
    free = lib.sbx_changes_free


_CLASSES: dict[str, type[Error]] = {
    "SBX_EPOLICY": PolicyError,
    "SBX_EUNSUPPORTED": UnsupportedError,
    "SBX_EREFUSED": RefusedError,
}


def call(function: Callable[..., int], *arguments: object, tolerate: int = 0) -> bool:
    """Calls a fallible function. False if it failed with the tolerated code."""
    error = c_void_p()
    status = function(*arguments, byref(error))
    if not status:
        return True
    message = error and lib.sbx_error_message(error).decode(errors="backslashreplace")
    lib.sbx_error_free(error)
    if status == tolerate:
        return False
    code = lib.sbx_error_name(status).decode()
    raise _CLASSES.get(code, Error)(message or code, code)


def check_size(rows: int, columns: int) -> tuple[int, int]:
    """ctypes would let a number wrap round."""
    if (c_uint(rows).value, c_uint(columns).value) != (rows, columns):
        raise ValueError(f"no terminal has {rows} rows and {columns} columns")
    return rows, columns


def encode(text: Text) -> bytes:
    """A C string. ctypes would cut one short at a NUL."""
    encoded = text.encode() if type(text) is str and text.isascii() else os.fsencode(text)
    if 0 in encoded:
        raise ValueError(f"embedded null byte in {encoded[:80]!r}")
    return encoded


@functools.lru_cache(maxsize=64)
def string_array(length: int) -> Any:
    """ctypes holds such a type only weakly, and making one is slow."""
    return c_char_p * length


def decode(text: bytes | None) -> str | None:
    return None if text is None else os.fsdecode(text)


def decode_all(strings: Any) -> tuple[str, ...]:
    if strings[0] is None:
        return ()
    found: list[str] = []
    while (item := strings[len(found)]) is not None:
        found.append(os.fsdecode(item))
    return tuple(found)


def read_text(function: Callable[..., int], *arguments: object) -> bytes:
    text = StringPointer()
    call(function, *arguments, byref(text))
    return ctypes.string_at(text)
