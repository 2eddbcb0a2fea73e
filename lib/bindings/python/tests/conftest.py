import os
import tempfile
from pathlib import Path

import pytest

import sbx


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


@pytest.fixture
def named(outside, monkeypatch):
    """A sandbox's name, in a state folder of the test's own. No such sandbox outlives the test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(outside.parent / "state"))
    yield "box"
    for status in sbx.list_sandboxes():
        sbx.Sandbox.open(status["name"]).stop()
