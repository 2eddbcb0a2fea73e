#!/usr/bin/python3 -I
"""Times run_python() against the same interpreter with no sandbox, turn and turn about."""

import ctypes
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

sys.dont_write_bytecode = True
HERE = os.path.dirname(os.path.abspath(__file__))
sys.path.insert(0, os.path.join(HERE, "python-path"))
# Once it is loaded, the package finds it by name.
ctypes.CDLL(os.path.join(os.path.dirname(HERE), "lib", "libsbx.so.1"))

import sbx  # noqa: E402


def bare() -> None:
    subprocess.run([sys.executable, "-I", "-c", "import json"], check=True)


def confined() -> None:
    snippet = sbx.run_python("result = 1")
    if snippet.result != 1:
        sys.exit(f"snippets: {snippet.error}\n{snippet.stderr}")


def milliseconds(launch: Callable[[], None]) -> float:
    start = time.perf_counter()
    launch()
    return (time.perf_counter() - start) * 1000


def main() -> None:
    rounds = max(int(os.environ.get("BENCH_ROUNDS") or 200), 1)
    bare()
    confined()
    pairs = [(milliseconds(bare), milliseconds(confined)) for _ in range(rounds)]
    without, within = map(statistics.median, zip(*pairs, strict=True))
    print(f"\nA Python snippet, median of {rounds}")
    print(f"  python3 -I -c 'import json'  {without:7.2f} ms")
    print(f'  run_python("result = 1")     {within:7.2f} ms')
    print(f"  ratio                        {within / without:7.2f}  (target: at most 1.5)")


main()
