"""Runs one snippet, and reports on standard output in frames that _values.py and _snippet.py read.

It starts for every snippet, perhaps on an older Python, so it imports next to nothing.
"""

import os
import sys

try:
    from _json import encode_basestring_ascii as quote
except ImportError:
    from json import dumps as quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FILENAME = "<snippet>"
# With its mark it fits the least PIPE_BUF, so no other writer can split a frame.
FRAME = 480


class Refused(BaseException):
    """Not an Exception, so that the snippet's own handlers let it pass."""


def encode(value: "Any", room: int) -> str:
    if room < 0:
        raise ValueError("result is nested too deeply, or contains itself")
    if value is None or value is True or value is False:
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, int):
        small = value.bit_length() < 64
        return int.__repr__(value) if small else '{"int":"' + hex(value) + '"}'
    if isinstance(value, float):
        return float.__repr__(value).replace("nan", "NaN").replace("inf", "Infinity")
    if isinstance(value, bytes):
        return '{"bytes":"' + value.hex() + '"}'
    for kind in list, dict, tuple, set, frozenset:
        if isinstance(value, kind):
            parts: Any = value
            if isinstance(value, dict):
                parts = [part for pair in value.items() for part in pair]
            items = "[" + ",".join([encode(part, room - 1) for part in parts]) + "]"
            return items if kind is list else '{"' + kind.__name__ + '":' + items + "}"
    raise TypeError("result cannot hold a " + type(value).__name__ + ": use plain data")


def conceal(message: str) -> str:
    """Or a back end that infers denials from the output would find this one twice."""
    return encode(message.encode(errors="backslashreplace"), 0)


def explain(error: BaseException, code: str) -> str:
    """Prints the traceback, from which some back ends infer denials."""
    import linecache
    import traceback

    linecache.cache[FILENAME] = (len(code), None, code.splitlines(True), FILENAME)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != FILENAME:
        frames = frames.tb_next
    try:  # noqa: SIM105
        traceback.print_exception(type(error), error, frames)
    except (OSError, ValueError):
        pass
    return (type(error).__name__ + ": " + str(error)).rstrip(": ")[:10000]


def run(job: "dict[str, Any]") -> None:
    # A module of its own, so that what the snippet defines can be found as in any script.
    module = sys.modules["__main__"] = type(sys)("__main__")
    names = vars(module)
    names.update(job["inputs"])
    try:
        if job["restricted"]:
            guard: dict[str, Any] = {}
            exec(job["restricted"], guard)
            guard["run"](job["code"], FILENAME, names, job["modules"], Refused)
        else:
            exec(compile(job["code"], FILENAME, "exec"), names)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    job["result"] = names.get("result")


def main(job: "dict[str, Any]") -> None:
    output, process = os.dup(1), os.getpid()
    if job["cwd"]:
        os.chdir(job["cwd"])
    try:
        run(job)
        status, value = "result", encode(job["result"], job["depth"])
    except Refused as refusal:
        status, value = "refused", conceal(str(refusal))
    except BaseException as error:
        status, value = "error", conceal(explain(error, job["code"]))
    if os.getpid() == process:
        report = (status + " " + str(len(value)) + " " + value).encode()
        os.set_blocking(output, True)
        for at in range(0, len(report), FRAME):
            os.write(output, job["mark"] + report[at : at + FRAME] + b"\n")
    if status != "result":
        sys.exit(1)
