"""The exceptions, all of which pickle."""

from __future__ import annotations

import subprocess
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Result
    from ._snippet import SnippetResult


class Error(Exception):
    """libsbx failed or refused. code is the name of the C constant, such as "SBX_ESETUP"."""

    def __init__(self, message: str, code: str = "SBX_EREFUSED") -> None:
        super().__init__(message)
        self.code = code


class PolicyError(Error):
    """The policy has a bad key, value, file or path."""


class UnsupportedError(Error):
    """The policy cannot be enforced on this host, so nothing ran."""


class RefusedError(Error):
    """The policy or the approver does not let the command run.

    If the approver failed while a call waited, the command has run, and result says how it ended.
    """

    result: Result[Any] | None = None


class ConflictError(RefusedError):
    """The host has changed these paths since, so undo() or apply() changed nothing."""

    paths: tuple[str, ...] = ()


class SafetyError(RefusedError):
    """RestrictedPython refused a snippet."""


class SnippetError(Exception):
    """A snippet that was run with check failed. result says how."""

    def __init__(self, result: SnippetResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.error)


class CalledProcessError(subprocess.CalledProcessError):
    """As in subprocess, with the whole result, and so the denials."""

    def __init__(self, result: Result[Any]) -> None:
        super().__init__(result.returncode, result.args, result.stdout, result.stderr)
        self.args = (result,)
        self.result = result

    def __str__(self) -> str:
        denials = [f"{d.op} {d.target!r}" for d in self.result.denials if not d.routine]
        if len(denials) > 4:
            denials[2:-1] = [f"{len(denials) - 3} more"]
        return super().__str__() + (f" Denied: {', '.join(denials)}." if denials else "")


class TruncatedError(CalledProcessError):
    """The command printed more than limits.output, so the middle of its output is missing."""

    def __str__(self) -> str:
        return (
            f"Command '{self.cmd}' went over limits.output: {self.result.stdout_dropped} bytes of"
            f" stdout and {self.result.stderr_dropped} of stderr were dropped."
        )


class TimeoutExpired(subprocess.TimeoutExpired):
    """As in subprocess, with the result of the run that was ended."""

    def __init__(self, result: Result[Any], timeout: float) -> None:
        super().__init__(result.args, timeout, result.stdout, result.stderr)
        self.args = (result, timeout)
        self.result = result
