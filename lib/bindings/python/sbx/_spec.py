"""From the arguments of run() and Popen() to a CommandSpec."""

import math
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref, c_int
from typing import IO, Any, Literal, NamedTuple, TypeAlias, TypedDict

from . import _ffi
from ._ffi import SpecPointer, Text, call, encode, lib

Args: TypeAlias = Text | Sequence[Text]
Stream: TypeAlias = int | IO[Any] | None

_PREFERENCES = {"auto": 0, "require": 1, "forbid": 2}
_LONGEST_MS = 1 << 52


class Mount(NamedTuple):
    """A file or folder of the host, shown at a target inside the workspace for one command."""

    source: Text
    target: Text
    writable: bool = False


class Options(TypedDict, total=False):
    """The keywords that describe a command, wherever one is started or transformed."""

    shell: bool
    executable: Text | None
    cwd: Text | None
    env: Mapping[str, str] | None
    extra_env: Mapping[str, str | None] | None
    timeout: float | None
    mounts: Iterable[Mount]
    preference: Literal["auto", "require", "forbid"]
    risk: Literal["low", "medium", "high", "critical"] | None
    grants: Iterable[str]
    justification: str | None


class Spec:
    """A command."""

    def __init__(self, args: Args, options: Options) -> None:
        if options and (unknown := options.keys() - Options.__optional_keys__):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if not isinstance(args, list) and isinstance(args, str | bytes | os.PathLike):
            args = [args]
        argv = list(map(encode, args))
        if not argv:
            raise ValueError("args is empty")
        self.args = tuple([arg if type(arg) is str else os.fsdecode(arg) for arg in args])
        executable, arg0 = options.get("executable"), None
        if options.get("shell"):
            argv[:0] = [encode(executable or "/bin/sh"), b"-c"]
        elif executable is not None:
            arg0, argv[0] = argv[0], encode(executable)
        self.pointer = SpecPointer()
        call(lib.sbx_spec_new, _ffi.string_array(len(argv) + 1)(*argv), byref(self.pointer))
        if arg0 is not None:
            call(lib.sbx_spec_set_arg0, self.pointer, arg0)
        if options:
            self._set_context(options)
            self._set_requests(options)

    def _set_context(self, options: Options) -> None:
        if (cwd := options.get("cwd")) is not None:
            call(lib.sbx_spec_set_cwd, self.pointer, encode(cwd))
        if (env := options.get("env")) is not None:
            call(lib.sbx_spec_clear_env, self.pointer)
        for variable, value in {**(env or {}), **(options.get("extra_env") or {})}.items():
            text = None if value is None else encode(value)
            call(lib.sbx_spec_set_env, self.pointer, encode(variable), text)
        if (timeout := options.get("timeout")) is not None:
            # To the library 0 is no timeout, and ctypes lets a large number wrap round.
            milliseconds = math.ceil(min(max(timeout * 1000, 1), _LONGEST_MS))
            call(lib.sbx_spec_set_timeout, self.pointer, milliseconds)
        for source, target, writable in options.get("mounts", ()):
            call(lib.sbx_spec_add_mount, self.pointer, encode(source), encode(target), writable)

    def _set_requests(self, options: Options) -> None:
        if (preference := options.get("preference")) is not None:
            if preference not in _PREFERENCES:
                raise ValueError(f"preference is {preference!r}: expected auto, require or forbid")
            call(lib.sbx_spec_set_preference, self.pointer, _PREFERENCES[preference])
        if (name := options.get("risk")) is not None:
            risk = c_int()
            call(lib.sbx_risk_parse, encode(name), byref(risk))
            call(lib.sbx_spec_set_risk, self.pointer, risk)
        for grant in options.get("grants", ()):
            call(lib.sbx_spec_request_grant, self.pointer, encode(grant))
        if (justification := options.get("justification")) is not None:
            call(lib.sbx_spec_set_justification, self.pointer, encode(justification))

    def set_input(self, data: bytes) -> None:
        call(lib.sbx_spec_set_input, self.pointer, data, len(data))

    def set_stream(self, number: int, stream: Stream, piped: int) -> None:
        """piped is the mode that PIPE stands for."""
        if stream is None:
            mode = _ffi.INHERIT
        elif stream == subprocess.PIPE:
            mode = piped
        elif stream == subprocess.DEVNULL:
            mode = _ffi.NULL
        elif stream == subprocess.STDOUT:
            mode = _ffi.MERGE
        else:
            descriptor = stream if isinstance(stream, int) else stream.fileno()
            if c_int(descriptor).value != descriptor:
                raise ValueError(f"{descriptor} is no file descriptor")
            call(lib.sbx_spec_set_stream_fd, self.pointer, number, descriptor)
            return
        call(lib.sbx_spec_set_stream, self.pointer, number, mode)
