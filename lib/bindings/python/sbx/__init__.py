"""Run commands and Python snippets under a sandbox policy. sbx.aio has the asyncio forms."""

from subprocess import DEVNULL, PIPE, STDOUT

from ._approval import Answer, Grant, Request
from ._changes import ChangeSet, list_changes
from ._errors import (
    CalledProcessError,
    ConflictError,
    Error,
    PolicyError,
    RefusedError,
    SafetyError,
    SnippetError,
    TimeoutExpired,
    TruncatedError,
    UnsupportedError,
)
from ._ffi import lib as _lib
from ._manager import ExecEnv, Manager
from ._policy import Policy
from ._popen import Popen
from ._results import Change, Denial, Event, Listen, Question, Result, Verdict
from ._run import run
from ._sandbox import Sandbox, list_sandboxes
from ._snippet import SnippetResult, run_python
from ._spec import Mount

__version__: str = _lib.sbx_version().decode()

__all__ = [
    "DEVNULL",
    "PIPE",
    "STDOUT",
    "Answer",
    "CalledProcessError",
    "Change",
    "ChangeSet",
    "ConflictError",
    "Denial",
    "Error",
    "Event",
    "ExecEnv",
    "Grant",
    "Listen",
    "Manager",
    "Mount",
    "Policy",
    "PolicyError",
    "Popen",
    "Question",
    "RefusedError",
    "Request",
    "Result",
    "SafetyError",
    "Sandbox",
    "SnippetError",
    "SnippetResult",
    "TimeoutExpired",
    "TruncatedError",
    "UnsupportedError",
    "Verdict",
    "list_changes",
    "list_sandboxes",
    "run",
    "run_python",
]
