"""Live sandboxes, each of which serves many commands."""

import functools
import json
from collections.abc import Callable
from types import TracebackType
from typing import Any, Generic, Self, TypeVar, cast

from ._approval import Approver
from ._ffi import lib, read_text
from ._live import Handle
from ._manager import Manager, as_manager
from ._policy import Policy
from ._popen import Popen
from ._run import run
from ._snippet import run_python

_F = TypeVar("_F", bound=Callable[..., Any])


class Shared:
    """What Sandbox and its asyncio counterpart have in common."""

    _handle: Handle

    @property
    def name(self) -> str | None:
        """None if the sandbox is private."""
        return self._handle.name


class Within(Generic[_F]):
    """Makes a method of a function that takes a policy, and keeps its overloads."""

    def __init__(self, function: _F) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, box: Shared | None, _owner: object = None) -> _F:
        if box is None:
            return self._function

        @functools.wraps(self._function, updated=())
        def method(*arguments: object, **options: object) -> object:
            if "policy" in options:
                raise TypeError("the commands of a live sandbox share its policy")
            return self._function(*arguments, policy=box._handle, **options)

        return cast(_F, method)


def start(handle: Handle, policy: Policy | Manager | None, name: str | None) -> None:
    manager = as_manager(policy)
    handle.start(manager._pointer, name, manager._approver)


class Sandbox(Shared):
    """A sandbox whose commands share a loopback, temporary files and processes.

    A private one ends with its with block, when it and its Popens are collected, and with this
    process. A named one lasts until stop(). Threads may share either.
    """

    run = Within(run)
    Popen = Within(Popen)
    run_python = Within(run_python)

    def __init__(self, policy: Policy | Manager | None = None, *, name: str | None = None) -> None:
        self._handle = Handle()
        try:
            start(self._handle, policy, name)
        except BaseException:
            self._handle.undo_start()
            raise

    @classmethod
    def open(cls, name: str, *, approver: Approver | None = None) -> Self:
        """A named sandbox that any process of this user has started."""
        box = cls.__new__(cls)
        box._handle = Handle()
        box._handle.open(name, approver)
        return box

    def grant(self, grant: str) -> None:
        """Widens the policy, as by "write=/srv/out/", also for processes that are running."""
        self._handle.grant(grant)

    def host_port(self, port: int) -> int:
        """The port of the host's loopback at which one of the sandbox's is published."""
        return self._handle.host_port(port)

    def status(self) -> dict[str, Any]:
        """Its commands, ports and grants, as in sbx_sandbox_json(3)."""
        return self._handle.status()

    def stop(self) -> None:
        """Sends SIGTERM to every process, and SIGKILL after limits.kill_delay. Waits for them."""
        self._handle.stop()

    def close(self) -> None:
        """Kills a private sandbox, and waits until it is gone. A named one goes on."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._handle.leave(kind)


def list_sandboxes() -> list[dict[str, Any]]:
    """The status() of each named sandbox of this user, or its name and an error."""
    return list(json.loads(read_text(lib.sbx_sandbox_list_json))["sandboxes"])
