#!/usr/bin/python3 -I
"""Runs /bin/true through the binding for each line of input, and answers with an empty line."""

import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "../python-path"))

import sbx  # noqa: E402

manager = sbx.Manager()
for _ in sys.stdin.buffer:
    sbx.run(["/bin/true"], policy=manager, stdin=sbx.DEVNULL, capture_output=True, check=True)
    os.write(1, b"\n")
