"""run_python(): a piece of Python with inputs and a result, in a confined interpreter."""

import functools
import importlib.util
import marshal
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _interpreter, _values
from ._errors import SafetyError, SnippetError, TruncatedError
from ._live import Handle
from ._policy import Policy
from ._results import Denial, Result
from ._run import Job, RunOptions

# marshal only ever goes into the sandbox. Every Python since 3.4 reads this version of it.
_MARSHAL = 4
_BOOT = "import sys,marshal;j=marshal.load(sys.stdin.buffer);g={};exec(j['runner'],g);g['main'](j)"
_REPORT = re.compile(rb"(result|error|refused) ([0-9]{1,12}) (.*)", re.DOTALL)


@dataclass(frozen=True)
class SnippetResult:
    """What came of a snippet. error is None exactly when it succeeded; the time is in seconds."""

    success: bool
    result: Any
    error: str | None
    stdout: str
    stderr: str
    execution_time: float
    denials: tuple[Denial, ...]
    backend: str
    outcome: str
    truncated: bool
    stdout_dropped: int
    stderr_dropped: int
    warnings: tuple[str, ...]


@functools.cache
def _guest(name: str, compiled: bool) -> object:
    source = Path(_interpreter.GUEST, f"{name}.py").read_bytes()
    return compile(source, f"<sbx {name}>", "exec") if compiled else source


@functools.cache
def _restricted_python() -> dict[str, bytes]:
    spec = importlib.util.find_spec("RestrictedPython")
    if spec is None or spec.origin is None:
        raise ImportError("restricted=True needs RestrictedPython: install libsbx[restricted]")
    return {
        f"RestrictedPython.{file.stem}".removesuffix(".__init__"): file.read_bytes()
        for file in Path(spec.origin).parent.glob("*.py")
    }


def _ending(run: Result[bytes]) -> str:
    if run.outcome == "timeout":
        return "the snippet timed out"
    if run.outcome == "limit":
        return f"the snippet went over {run.limit}"
    if run.outcome in ("not_found", "not_executable"):
        return f"cannot start {run.args[0]} in the sandbox"
    if run.returncode < 0:
        return f"the interpreter was killed by signal {-run.returncode}"
    return f"the interpreter exited with status {run.returncode}"


class Snippet:
    """The steps of run_python() around the run, which asyncio does differently."""

    def __init__(
        self,
        code: str,
        inputs: Mapping[str, Any] | None,
        preset: str | None,
        timeout: float | None,
        restricted: bool,
        policy: Policy | Handle | None,
    ) -> None:
        if not isinstance(code, str):
            raise TypeError(f"code must be str, not {type(code).__name__}")
        variables = dict(inputs or {})
        for name, value in variables.items():
            if type(name) is not str or not name.isidentifier():
                raise ValueError(f"input {name!r} is not named like a variable")
            if restricted and name.startswith("_"):
                raise SafetyError(f"input {name} may not start with an underscore")
            _values.check_input(name, value)
        python = _interpreter.get(policy, preset)
        self._restricted = restricted
        # It tells the report from what is printed by chance. It is no secret from the snippet.
        self._mark = b"\x1e" + os.urandom(8).hex().encode()
        job: dict[str, Any] = {
            "runner": _guest("runner", python.is_own),
            "restricted": restricted and _guest("restricted", python.is_own),
            "modules": restricted and _restricted_python(),
            "code": str.__str__(code),
            "inputs": variables,
            "mark": self._mark,
            "cwd": python.move_to,
            "depth": _values.DEEPEST,
        }
        options = RunOptions(
            policy=python.manager,
            input=marshal.dumps(job, _MARSHAL),
            capture_output=True,
            cwd=python.start_in,
            timeout=timeout,
        )
        # Unbuffered, so that what was printed before a timeout is kept.
        args = [python.program, "-I", "-B", "-u", "-X", "utf8", "-c", _BOOT]
        self.job = Job(args, False, None, None, options)

    def _separate(self, output: bytes) -> tuple[bytes, bytes]:
        printed, *pieces = output.split(self._mark)
        frames = [piece.partition(b"\n") for piece in pieces]
        return printed + b"".join(f[2] for f in frames), b"".join(f[0] for f in frames)

    def _judge(self, run: Result[bytes], report: bytes) -> tuple[Any, str | None]:
        """Gives the result and the error."""
        if run.outcome != "exited":
            return None, _ending(run)
        parts = _REPORT.fullmatch(report)
        if parts is None or int(parts[2]) != len(parts[3]):
            if run.truncated and report:
                return None, "the result does not fit in limits.output"
            return None, f"{_ending(run)} and gave no result"
        try:
            value = _values.decode(parts[3])
        except ValueError as error:
            return None, f"the result cannot be read: {error}"
        if parts[1] == b"result":
            return (None, _ending(run)) if run.returncode else (value, None)
        if not isinstance(value, bytes):
            return None, "the error cannot be read"
        message = value.decode(errors="replace")
        if parts[1] == b"refused" and self._restricted:
            raise SafetyError(message)
        return None, message

    def finish(self, run: Result[bytes], check: bool) -> SnippetResult:
        if check and run.truncated:
            raise TruncatedError(run)
        printed, report = self._separate(run.stdout)
        result, error = self._judge(run, report)
        done = SnippetResult(
            success=error is None,
            result=result,
            error=error,
            stdout=printed.decode(errors="replace"),
            stderr=run.stderr.decode(errors="replace"),
            execution_time=run.wall_ms / 1000,
            denials=run.denials,
            backend=run.backend,
            outcome=run.outcome,
            truncated=run.truncated,
            stdout_dropped=run.stdout_dropped,
            stderr_dropped=run.stderr_dropped,
            warnings=run.warnings,
        )
        if check and not done.success:
            raise SnippetError(done)
        return done


def run_python(
    code: str,
    inputs: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    timeout: float | None = None,
    restricted: bool = False,
    policy: Policy | Handle | None = None,
    check: bool = False,
) -> SnippetResult:
    """Runs code with inputs as its variables, and gives back its variable named result.

    The interpreter can read only the system and its own installation. policy adds to that, and
    chooses the back end. The preset is low unless it or the policy names another. A snippet that
    fails or times out gives a result with error set. With restricted, code that RestrictedPython
    refuses raises SafetyError. With check, output that was cut raises TruncatedError, and any
    other failure SnippetError.
    """
    snippet = Snippet(code, inputs, preset, timeout, restricted, policy)
    return snippet.finish(snippet.job.complete(), check)
