"""Usage: passed.py MODULE FILE

Runs one entry of tests/suites/modules, and writes the name of each test that passes to the file.
"""

import re
import subprocess
import sys
import unittest

GLIB = "/usr/libexec/installed-tests/glib/"


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def run_unittest(module, passed):
    class Result(unittest.TextTestResult):
        def addSuccess(self, test):
            super().addSuccess(test)
            print(test.id(), file=passed, flush=True)

    if module.startswith("test."):
        from test import support

        # Without this it takes the internet and large files for granted.
        support.use_resources = []
    tests = flatten(unittest.defaultTestLoader.loadTestsFromName(module))
    # A network namespace does not hold sockets to the hypervisor, and runTest is a base class's.
    left_out = re.compile(r"VSOCK|\.runTest$")
    suite = unittest.TestSuite(test for test in tests if not left_out.search(test.id()))
    unittest.TextTestRunner(resultclass=Result, verbosity=2).run(suite)


def run_glib(module, passed):
    program = GLIB + module.removeprefix("glib.")
    listing = subprocess.run([program, "-l"], stdout=subprocess.PIPE, text=True, check=True)
    # One at a time, since the first failure ends the program.
    for name in re.findall(r"^(?:# )?(/\S+)$", listing.stdout, re.M):
        run = subprocess.run([program, "--tap", "-p", name], stdout=subprocess.PIPE)
        sys.stdout.buffer.write(run.stdout)
        if run.returncode == 0 and re.search(rb"^ok \d+ \S+$", run.stdout, re.M):
            print(module + name, file=passed, flush=True)


if __name__ == "__main__":
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        (run_glib if sys.argv[1].startswith("glib.") else run_unittest)(sys.argv[1], file)
