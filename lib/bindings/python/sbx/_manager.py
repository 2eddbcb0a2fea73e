"""Managers, and the ExecEnvs that they make."""

import json
import os
from ctypes import byref, c_int
from typing import Any, Literal, NoReturn, Unpack

from . import _approval
from ._approval import Approver
from ._ffi import (
    LOGGER,
    STRINGS,
    ExecEnvPointer,
    ManagerPointer,
    Text,
    VerdictPointer,
    call,
    decode,
    decode_all,
    encode,
    lib,
    read_text,
)
from ._policy import Policy
from ._results import Verdict
from ._spec import Args, Options, Spec

_OPS = {"read": 0, "write": 1, "exec": 2, "network": 3, "socket": 4}


def _log(_context: int | None, line: bytes) -> None:
    import logging  # slow to import, and only needed under debug: true

    logging.getLogger("sbx").debug("%s", os.fsdecode(line))


_logger = LOGGER(_log)


def _as_variables(entries: Any) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in decode_all(entries))


class ExecEnv:
    """A command with its confinement worked out, as Manager.transform() gives it.

    subprocess.run(e.argv, env=e.env, cwd=e.cwd) is confined as sbx.run() would be.
    """

    def __init__(self, pointer: ExecEnvPointer) -> None:
        self._pointer = pointer

    def _export(self) -> tuple[Any, Any]:
        argv, envp = STRINGS(), STRINGS()
        call(lib.sbx_exec_env_export, self._pointer, byref(argv), byref(envp))
        return argv, envp

    @property
    def argv(self) -> list[str]:
        """The program to start, and its arguments."""
        return list(decode_all(self._export()[0]))

    @property
    def env(self) -> dict[str, str]:
        """Exactly the variables to start it with."""
        return _as_variables(self._export()[1])

    @property
    def cwd(self) -> str:
        """The directory to start it in."""
        return os.fsdecode(lib.sbx_exec_env_cwd(self._pointer))

    @property
    def command_env(self) -> dict[str, str]:
        """The variables as the command will see them."""
        return _as_variables(lib.sbx_exec_env_command_env(self._pointer))

    @property
    def backend(self) -> str:
        """The back end that will confine it."""
        return os.fsdecode(lib.sbx_backend_name(lib.sbx_exec_env_backend(self._pointer)))

    @property
    def asks(self) -> bool:
        """Whether a refused call will wait for an answer when sbx itself starts the command."""
        return bool(lib.sbx_exec_env_asks(self._pointer))

    @property
    def timeout(self) -> float | None:
        """In seconds. Only under back end none must the host enforce it."""
        return int(lib.sbx_exec_env_timeout(self._pointer)) / 1000 or None

    @property
    def grants(self) -> tuple[str, ...]:
        """The approved grants that widen the policy for this command."""
        return decode_all(lib.sbx_exec_env_grants(self._pointer))

    @property
    def waived(self) -> tuple[str, ...]:
        """The guarantees that the run will go without."""
        return decode_all(lib.sbx_exec_env_waived(self._pointer))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Messages for the user."""
        return decode_all(lib.sbx_exec_env_warnings(self._pointer))

    def likely_denied(self, returncode: int, output: str | bytes) -> bool:
        """Whether a failed run's output names an access that the policy refuses."""
        data = os.fsencode(output)
        status = 128 - returncode if returncode < 0 else returncode
        return bool(lib.sbx_likely_denied(self._pointer, status, data, len(data)))

    def __reduce__(self) -> NoReturn:
        raise TypeError("an ExecEnv belongs to one host; pickle the Policy")


class Manager:
    """A policy bound to this host, its current directory and its variables. Threads may share one.

    Keep it for many commands, since its first use probes the kernel. The approver decides on
    requests for more than the policy gives; without one they are all refused.
    """

    def __init__(self, policy: Policy | None = None, *, approver: Approver | None = None) -> None:
        if policy is None:
            policy = Policy()
        elif not isinstance(policy, Policy):
            raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
        self._approver = approver
        self._pointer = ManagerPointer()
        call(lib.sbx_manager_new, policy._pointer, byref(self._pointer))
        call(lib.sbx_manager_set_logger, self._pointer, _logger, None)
        if approver is not None:
            call(lib.sbx_manager_set_approver, self._pointer, _approval.callback, None)

    @property
    def backend(self) -> str:
        """The back end that would run a command with default settings."""
        backend = c_int()
        call(lib.sbx_select, self._pointer, None, byref(backend))
        return os.fsdecode(lib.sbx_backend_name(backend))

    def transform(self, args: Args, **options: Unpack[Options]) -> ExecEnv:
        """Works out a command's confinement, for a host that starts it by its own means."""
        return ExecEnv(self._admit(Spec(args, options)))

    def check(
        self, op: Literal["read", "write", "exec", "network", "socket"], target: Text
    ) -> Verdict:
        """Asks whether the policy allows an access, and runs nothing."""
        if op not in _OPS:
            raise ValueError(f"op is {op!r}: expected one of {', '.join(_OPS)}")
        verdict = VerdictPointer()
        call(lib.sbx_check, self._pointer, _OPS[op], encode(target), byref(verdict))
        return Verdict(
            allowed=lib.sbx_verdict_allowed(verdict),
            target=os.fsdecode(lib.sbx_verdict_target(verdict)),
            rule=os.fsdecode(lib.sbx_verdict_rule(verdict)),
            grant=decode(lib.sbx_verdict_grant(verdict)),
            advice=decode(lib.sbx_verdict_advice(verdict)),
        )

    def explain(self) -> str:
        """The policy in plain words, for an agent's instructions."""
        return os.fsdecode(read_text(lib.sbx_explain, self._pointer))

    def doctor(self) -> dict[str, Any]:
        """What each back end guarantees on this host, as in sbx_doctor_json(3)."""
        return dict(json.loads(read_text(lib.sbx_doctor_json, self._pointer)))

    def _admit(self, spec: Spec) -> ExecEnvPointer:
        return _approval.admit(self._approver, lib.sbx_transform, self._pointer, spec.pointer)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Manager belongs to one host; pickle the Policy")


def as_manager(policy: Policy | Manager | None) -> Manager:
    return policy if isinstance(policy, Manager) else Manager(policy)
