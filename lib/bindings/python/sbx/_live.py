"""The C object of a live sandbox, which threads and forks of the host may share."""

import contextlib
import json
import os
import threading
import weakref
from collections.abc import Iterator
from ctypes import byref, c_uint
from typing import Any, NoReturn

from ._approval import Approver
from ._errors import Error
from ._ffi import (
    ExecEnvPointer,
    ManagerPointer,
    SandboxPointer,
    call,
    decode,
    encode,
    lib,
    read_text,
)
from ._spec import Spec

_handles: "weakref.WeakSet[Handle]" = weakref.WeakSet()


class Handle:
    """Stands in for a Manager where a command is started. Its methods may block."""

    def __init__(self) -> None:
        self.name: str | None = None
        self._approver: Approver | None = None
        self._pointer: SandboxPointer | None = None
        self._absence = "the sandbox has not been started"
        self._owner: int | None = None  # the process with which a private sandbox ends
        self._forget_users()
        _handles.add(self)

    def _forget_users(self) -> None:
        self._users: list[int] = []  # the threads that are in a call
        self._changed = threading.Condition()

    def start(self, manager: ManagerPointer, name: str | None, approver: Approver | None) -> None:
        self.name, self._approver = name, approver
        self._owner = os.getpid() if name is None else None
        text = None if name is None else encode(name)
        self._pointer = SandboxPointer()
        call(lib.sbx_sandbox_start, manager, text, byref(self._pointer))

    def open(self, name: str, approver: Approver | None) -> None:
        self._approver = approver
        pointer = SandboxPointer()
        call(lib.sbx_sandbox_open, encode(name), byref(pointer))
        self.name, self._pointer = decode(lib.sbx_sandbox_name(pointer)), pointer

    @contextlib.contextmanager
    def _use(self) -> Iterator[SandboxPointer]:
        """Keeps close() from freeing the object during a call."""
        with self._changed:
            if not (pointer := self._pointer):
                raise Error(self._absence, "SBX_EHELPER")
            self._users.append(threading.get_ident())
        try:
            yield pointer
        finally:
            with self._changed:
                self._users.remove(threading.get_ident())
                self._changed.notify_all()

    def _admit(self, spec: Spec) -> ExecEnvPointer:
        env = ExecEnvPointer()
        with self._use() as pointer:
            call(lib.sbx_sandbox_transform, pointer, spec.pointer, byref(env))
            env.sandbox = pointer
        return env

    def grant(self, grant: str) -> None:
        with self._use() as pointer:
            call(lib.sbx_sandbox_grant, pointer, encode(grant))

    def host_port(self, port: int) -> int:
        if c_uint(port).value != port:
            raise ValueError(f"there is no port {port}")
        found = c_uint()
        with self._use() as pointer:
            call(lib.sbx_sandbox_host_port, pointer, port, byref(found))
        return found.value

    def status(self) -> dict[str, Any]:
        with self._use() as pointer:
            return dict(json.loads(read_text(lib.sbx_sandbox_json, pointer)))

    def stop(self) -> None:
        with self._changed:
            if not self._pointer:
                return
            # Under the lock, so that a close() cannot come first and make this fail.
            using = contextlib.ExitStack()
            pointer = using.enter_context(self._use())
        with using:
            call(lib.sbx_sandbox_stop, pointer)
        # Not freed yet: a command that holds it may still have a long result to fetch.
        self._let_go("the sandbox has ended")

    def _let_go(self, reason: str) -> SandboxPointer | None:
        with self._changed:
            pointer, self._pointer = self._pointer, None
            if pointer is not None:
                self._absence = reason
            return pointer

    def close(self) -> None:
        is_ours = self._owner == os.getpid()
        pointer = self._let_go("the sandbox has ended" if is_ours else "the sandbox is closed")
        if pointer is not None and is_ours:
            # A signal handler must not wait for the call that it has interrupted.
            with self._changed:
                self._changed.wait_for(lambda: set(self._users) <= {threading.get_ident()})
            pointer.release()

    def leave(self, kind: type[BaseException] | None) -> None:
        """Ends a with block. Ctrl-C and cancellation do not wait for limits.kill_delay."""
        is_urgent = kind is not None and not issubclass(kind, Exception | SystemExit)
        try:
            if self._owner == os.getpid() and not is_urgent:
                self.stop()
        finally:
            self.close()

    def undo_start(self) -> None:
        """For a start that was interrupted. No one would know to stop a named sandbox."""
        if self.name is not None:
            self.stop()
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Sandbox belongs to one process; give it a name, and open that")


def _after_fork() -> None:
    for handle in _handles:
        handle._forget_users()


os.register_at_fork(after_in_child=_after_fork)
