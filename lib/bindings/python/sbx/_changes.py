"""Change sets, which the key changes makes."""

import json
import os
import threading
from collections.abc import Callable, Iterable
from ctypes import byref
from typing import Any, NoReturn, Self, TypeAlias

from ._errors import ConflictError, RefusedError
from ._ffi import (
    CHANGES_FORCE,
    CHANGES_STAT,
    ChangesPointer,
    Text,
    call,
    encode,
    lib,
    read_text,
    string_array,
)
from ._manager import Manager, as_manager
from ._policy import Policy
from ._results import Change, read_changes

Paths: TypeAlias = Text | Iterable[Text] | None


def _encode_paths(paths: Paths) -> Any:
    if paths is None:
        return None
    listed = [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)
    return string_array(len(listed) + 1)(*map(encode, listed))


class ChangeSet:
    """What one run changed, or would change; see sbx_changes(3). Threads may share one.

    Paths are relative to the workspace, and a folder stands for all below it. None is the whole
    set, and an empty list is none of it.
    """

    def __init__(self, pointer: ChangesPointer) -> None:
        self._pointer = pointer
        self._lock = threading.Lock()
        self.id = os.fsdecode(lib.sbx_changes_id(pointer))

    @classmethod
    def open(cls, id: str | None, /, *, policy: Policy | Manager | None = None) -> Self:
        """A set of the policy's workspace, by the changes_id of a result."""
        # A run that changed nothing has no id, and must not stand for an earlier one.
        if id is None:
            raise ValueError("the id is None, as after a run that changed nothing")
        return cls._open(encode(id), policy)

    @classmethod
    def newest(cls, *, policy: Policy | Manager | None = None) -> Self:
        """The newest set that is neither undone nor applied, and that no undo made."""
        return cls._open(None, policy)

    @classmethod
    def _open(cls, id: bytes | None, policy: Policy | Manager | None) -> Self:
        pointer = ChangesPointer()
        call(lib.sbx_changes_open, as_manager(policy)._pointer, id, byref(pointer))
        return cls(pointer)

    def changes(self) -> tuple[Change, ...]:
        """Each path, and what happened to it."""
        with self._lock:
            return read_changes(lib.sbx_changes_path, self._pointer)

    def status(self) -> dict[str, Any]:
        """As in sbx_changes_json(3)."""
        with self._lock:
            return dict(json.loads(read_text(lib.sbx_changes_json, self._pointer)))

    def diff(self, paths: Paths = None, *, stat: bool = False) -> bytes:
        """A patch that git apply takes, or with stat a summary."""
        chosen, flags = _encode_paths(paths), CHANGES_STAT if stat else 0
        with self._lock:
            return read_text(lib.sbx_changes_diff, self._pointer, chosen, flags)

    def undo(self, paths: Paths = None, *, force: bool = False) -> Self | None:
        """Takes changes back. Gives the set that undoes this, or None if nothing had to change.

        Raises ConflictError if the host has changed a path since. With force, the host's version
        is replaced, and kept in the new set.
        """
        return self._carry_out(lib.sbx_changes_undo, paths, force)

    def apply(self, paths: Paths = None, *, force: bool = False) -> Self | None:
        """Writes staged changes to the host. Otherwise as undo()."""
        return self._carry_out(lib.sbx_changes_apply, paths, force)

    def drop(self) -> None:
        """Removes the set from the disk, and leaves the workspace as it is."""
        with self._lock:
            call(lib.sbx_changes_drop, self._pointer)

    def _carry_out(self, function: Callable[..., int], paths: Paths, force: bool) -> Self | None:
        chosen, made = _encode_paths(paths), ChangesPointer()
        with self._lock:
            try:
                call(function, self._pointer, chosen, CHANGES_FORCE if force else 0, byref(made))
            except RefusedError as refusal:
                if not (conflicts := self._read_conflicts()):
                    raise
                error = ConflictError(str(refusal))
                error.paths = conflicts
                raise error from None
        return type(self)(made) if made else None

    def _read_conflicts(self) -> tuple[str, ...]:
        paths: list[str] = []
        while (path := lib.sbx_changes_conflict(self._pointer, len(paths))) is not None:
            paths.append(os.fsdecode(path))
        return tuple(paths)

    def __repr__(self) -> str:
        return f"<sbx.ChangeSet {self.id}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ChangeSet belongs to one host; pickle its id")


def list_changes(*, policy: Policy | Manager | None = None) -> list[dict[str, Any]]:
    """The sets of the policy's workspace, newest first, as in sbx_changes_list_json(3)."""
    manager = as_manager(policy)
    return list(json.loads(read_text(lib.sbx_changes_list_json, manager._pointer))["sets"])
