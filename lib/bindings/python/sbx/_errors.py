"""The exceptions, all of which pickle."""

from __future__ import annotations

import subprocess
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Result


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
    """The policy or the approver does not let the command run."""


class SafetyError(RefusedError):
    """RestrictedPython refused a snippet."""


class CalledProcessError(subprocess.CalledProcessError):
    """As in subprocess, with the whole result, and so the denials."""

    def __init__(self, result: Result[Any]) -> None:
        super().__init__(result.returncode, result.args, result.stdout, result.stderr)
        self.args = (result,)
        self.result = result

    def __str__(self) -> str:
        denials = [f"{d.op} {d.target!r}" for d in self.result.denials if not d.routine]
        return super().__str__() + (f" Denied: {', '.join(denials[:3])}." if denials else "")


class TimeoutExpired(subprocess.TimeoutExpired):
    """As in subprocess, with the result of the run that was ended."""

    def __init__(self, result: Result[Any], timeout: float) -> None:
        super().__init__(result.args, timeout, result.stdout, result.stderr)
        self.args = (result, timeout)
        self.result = result
