#!/bin/sh
# Making a virtual environment and running unit tests with its interpreter.
set -eu
command -v python3 >/dev/null || exit 77
python3 -c 'import venv' 2>/dev/null || exit 77
python3 -m venv --without-pip env
site=$(env/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo 'def half(n): return n // 2' >"$site/halving.py"
cat >test_half.py <<'EOF'
import unittest, halving

class Half(unittest.TestCase):
    def test_even(self):
        self.assertEqual(halving.half(84), 42)
EOF
env/bin/python -m unittest -q test_half
