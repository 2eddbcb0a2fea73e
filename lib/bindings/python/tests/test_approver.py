import sys
from pathlib import Path

import pytest

import sbx


def test_a_denied_command_is_retried_with_approval(outside):
    asked = []
    manager = sbx.Manager(approver=lambda request: asked.append(request) is None)
    command = ["touch", outside / "x"]
    assert sbx.run(command, policy=manager, stderr=sbx.PIPE).denied
    assert not asked
    sbx.run(command, policy=manager, escalate=True, risk="high", justification="why", check=True)
    assert (outside / "x").exists()
    (request,) = asked
    assert request.args == ("touch", str(outside / "x"))
    assert (request.risk, request.justification) == ("high", "why")
    assert request.grants == (request.denied.denials[0].grant,)


def test_a_command_can_ask_beforehand(outside):
    grant = f"write={outside}"
    with pytest.raises(sbx.RefusedError, match="no approver"):
        sbx.run(["true"], grants=[grant])
    # An approver may use the library itself.
    manager = sbx.Manager(
        approver=lambda request: request.grants == (grant,) and not sbx.run(["true"]).returncode
    )
    sbx.run(["touch", outside / "x"], policy=manager, grants=[grant], check=True)
    assert (outside / "x").exists()
    with pytest.raises(sbx.RefusedError, match="backend=none"):
        sbx.run(["true"], policy=manager, preference="forbid")


@pytest.mark.parametrize("approver", [lambda _: False, lambda _: "no", lambda _: 1 / 0])
def test_only_true_approves(approver, outside):
    manager = sbx.Manager(approver=approver)
    with pytest.raises(sbx.RefusedError):
        sbx.run(["touch", outside / "x"], policy=manager, grants=[f"write={outside}"])
    result = sbx.run(["touch", outside / "x"], policy=manager, escalate=True, stderr=sbx.PIPE)
    assert result.denied
    assert "not retried: the approver refused" in result.warnings[-1]
    assert not (outside / "x").exists()


def test_an_approvers_exception_is_the_cause():
    with pytest.raises(sbx.RefusedError) as caught:
        sbx.Manager(approver=lambda _: 1 / 0).transform(["true"], preference="forbid")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_an_exit_from_the_approver_goes_on_after_the_refusal():
    with pytest.raises(SystemExit):
        manager = sbx.Manager(approver=lambda _: sys.exit())
        sbx.run(["touch", "ran"], policy=manager, preference="forbid")
    assert not Path("ran").exists()


def test_a_yes_that_the_approver_never_gave_is_refused(monkeypatch):
    """ctypes leaves the answer undefined if an interrupt lands as the callback begins."""
    monkeypatch.setattr(sbx._approval, "callback", sbx._ffi.APPROVER(lambda *_: True))
    with pytest.raises(sbx.RefusedError, match="interrupted"):
        sbx.run(["touch", "ran"], policy=sbx.Manager(approver=bool), preference="forbid")
    assert not Path("ran").exists()
