"""The plain data that goes into a snippet and comes out of it.

What comes out is JSON, in which an object such as {"tuple": [1, 2]} names a type that JSON lacks.
The sandbox chose those bytes, so reading them takes bounded time and can make nothing else.
"""

import json
from collections import Counter
from typing import Any

DEEPEST = 100
_MOST_COLLISIONS = 64
_SCALARS = {type(None), bool, int, float, str, bytes}
_COLLECTIONS = {list, tuple, set, frozenset}


def check_input(name: str, value: Any, room: int = DEEPEST) -> None:
    """Refuses whatever would not arrive as the type that it has, subclasses included."""
    if room < 0:
        raise ValueError(f"input {name} is nested too deeply, or contains itself")
    if type(value) is dict:
        parts = [*value, *value.values()]
    elif type(value) in _COLLECTIONS:
        parts = value
    elif type(value) in _SCALARS:
        return
    else:
        raise TypeError(f"input {name} cannot hold a {type(value).__name__}: use plain data")
    for part in parts:
        check_input(name, part, room - 1)


def _hashable(keys: list[Any]) -> list[Any]:
    """Numbers can be chosen to collide, which makes filling a set or a dict quadratic."""
    if keys and max(Counter(map(hash, keys)).values()) > _MOST_COLLISIONS:
        raise ValueError("too many keys have one hash")
    return keys


def _build(node: Any, room: int) -> Any:
    if room < 0:
        raise ValueError("it is nested too deeply")
    if isinstance(node, list):
        return [_build(item, room - 1) for item in node]
    if not isinstance(node, dict):
        return node
    match list(node.items()):
        case [("int", str(digits))]:
            return int(digits, 16)
        case [("bytes", str(digits))]:
            return bytes.fromhex(digits)
        case [("tuple", list(items))]:
            return tuple(_build(items, room))
        case [("set", list(items))]:
            return set(_hashable(_build(items, room)))
        case [("frozenset", list(items))]:
            return frozenset(_hashable(_build(items, room)))
        case [("dict", list(items))]:
            parts = _build(items, room)
            return dict(zip(_hashable(parts[::2]), parts[1::2], strict=True))
    raise ValueError("it names an unknown type")


def _parse_int(digits: str) -> int:
    if len(digits) > 20:
        raise ValueError("a decimal number is too long")
    return int(digits)


_decoder = json.JSONDecoder(parse_int=_parse_int)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def _check_depth(data: bytes) -> None:
    """The parser recurses in C, which a host with a high recursion limit would not survive."""
    outside_strings = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2]
    depth = 0
    for bracket in b"".join(outside_strings).translate(None, _NOT_BRACKETS):
        depth += 1 if bracket in b"[{" else -1
        if depth > 2 * (DEEPEST + 1):
            raise ValueError("it is nested too deeply")


def decode(data: bytes) -> Any:
    """Raises ValueError for anything but a well-formed value."""
    _check_depth(data)
    try:
        return _build(_decoder.decode(data.decode("ascii")), DEEPEST)
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None
