import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def outside(monkeypatch):
    """Starts each test in a workspace, and gives a folder beside it that no policy grants."""
    # Not in /tmp, which the default policy lets commands write.
    with tempfile.TemporaryDirectory(prefix="sbx-python-", dir="/var/tmp") as name:
        top = Path(name).resolve()
        (top / "workspace").mkdir()
        (top / "outside").mkdir()
        monkeypatch.chdir(top / "workspace")
        monkeypatch.delenv("TMPDIR", raising=False)
        yield top / "outside"
        os.chdir("/")
