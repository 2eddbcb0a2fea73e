"""Policies. The C object cannot be read back, so each keeps the recipe that made it."""

import glob
import json
import os
import re
from collections.abc import Mapping
from ctypes import byref
from typing import Any, NamedTuple, Self

from ._errors import PolicyError
from ._ffi import PolicyPointer, Text, call, encode, lib

_LARGEST_FILE = 4 << 20


class Recipe(NamedTuple):
    text: bytes
    path: bytes | None = None
    settings: tuple[tuple[bytes, bytes], ...] = ()

    def mentions(self, name: str) -> bool:
        """Whether a key that ends in this name may be set. It can be wrong only by saying yes."""
        keys = b"".join(b" %s:" % key for key, _ in self.settings)
        return bool(re.search(rb"(?<![/\w])%s[\"']?\s*:" % name.encode(), self.text + keys))


def _to_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a policy cannot hold a {type(value).__name__}")


def _read(path: bytes) -> bytes:
    with open(path, "rb") as file:
        return file.read(_LARGEST_FILE + 1)


def _still_holds(path: bytes, text: bytes) -> bool:
    try:
        return os.path.isfile(path) and _read(path) == text
    except OSError:
        return False


def _build(text: bytes, path: bytes | None) -> PolicyPointer:
    if path and _still_holds(path, text):
        loaded = PolicyPointer()
        call(lib.sbx_policy_load, path, byref(loaded))
        if _still_holds(path, text):
            return loaded
    parsed = PolicyPointer()
    call(lib.sbx_policy_parse, encode(text), byref(parsed))
    # The file has changed since, and is still where the next policy will come from.
    if path and os.path.isfile(path):
        # The "/." says that the name is meant, whatever it holds.
        call(lib.sbx_policy_set, parsed, b"protect", b"/." + glob.escape(path))
    return parsed


class Policy:
    """What commands may do, in the keys of sbx-policy(5).

    The mapping and the keywords together are read as a policy file would be:
    Policy(deny=[".env"], limits={"memory": "1G"}).
    """

    def __init__(self, document: Mapping[str, Any] | None = None, /, **keys: Any) -> None:
        merged = dict(document or {})
        if repeated := merged.keys() & keys.keys():
            raise PolicyError(f"{min(repeated)}: duplicate key", "SBX_EPOLICY")
        text = json.dumps(merged | keys, default=_to_json, ensure_ascii=False)
        self.__setstate__(Recipe(text.encode()))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads YAML or JSON, in any format that sbx_policy_parse(3) knows."""
        return cls._from_recipe(Recipe(text.encode()))

    @classmethod
    def load(cls, path: Text) -> Self:
        """Reads a file, which commands under this policy then cannot write."""
        name = encode(path)
        try:
            text = _read(name)
            if not os.path.isabs(name):
                name = os.path.join(os.getcwdb(), name)
        except OSError as error:
            message = f"cannot read the policy {os.fsdecode(name)}: {error.strerror}"
            raise PolicyError(message, "SBX_EPOLICY") from error
        if len(text) > _LARGEST_FILE:
            raise PolicyError(f"the policy {os.fsdecode(name)} is larger than 4 MiB", "SBX_EPOLICY")
        return cls._from_recipe(Recipe(text, name))

    def set(self, key: str, value: Text | float) -> None:
        """Sets a key, spelled with dots. A list key gains one item."""
        if isinstance(value, int | float):
            value = json.dumps(value)
        setting = encode(key), encode(value)
        call(lib.sbx_policy_set, self._pointer, *setting)
        self._recipe: Recipe = self._recipe._replace(settings=(*self._recipe.settings, setting))

    @classmethod
    def _from_recipe(cls, recipe: Recipe) -> Self:
        policy = cls.__new__(cls)
        policy.__setstate__(recipe)
        return policy

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._recipe)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        recipe = Recipe(*state)
        pointer = _build(recipe.text, recipe.path)
        for setting in recipe.settings:
            call(lib.sbx_policy_set, pointer, *setting)
        self._pointer, self._recipe = pointer, recipe

    def __eq__(self, other: object) -> bool:
        return self._recipe == other._recipe if isinstance(other, Policy) else NotImplemented

    __hash__ = None  # type: ignore[assignment]
