import copy
import os
import pickle
import subprocess
from pathlib import Path

import pytest

import sbx


def allows(policy, op, target):
    return bool(sbx.Manager(policy).check(op, target))


def test_keywords_text_and_settings_agree(outside):
    later = sbx.Policy()
    later.set("write", outside)
    later.set("limits.timeout", 7)
    later.set("network", True)
    for policy in (
        sbx.Policy(write=[outside], limits={"timeout": 7}, network=True),
        sbx.Policy({"sandbox": {"writable_paths": [outside], "timeout": 7, "network": True}}),
        sbx.Policy.parse(f"write: [{outside}]\nlimits.timeout: 7s\nnetwork: on"),
        later,
    ):
        assert allows(policy, "write", outside / "x")
        assert allows(policy, "network", "example.org:443")
        assert sbx.Manager(policy).transform(["true"]).timeout == 7
    assert not allows(sbx.Policy(), "write", outside / "x")


def test_a_credential_reaches_the_command_as_a_stand_in(monkeypatch):
    token = "ghp_Zq8mW3xK7vT1nB5cY9dF2hJ6lP0rS4uG8aEo"
    monkeypatch.setenv("API", token)
    policy = sbx.Policy(credentials=[{"env": "API", "hosts": ["first.test"]}])
    assert allows(policy, "network", "first.test:443")
    for env in None, os.environ:
        seen = sbx.run(["printenv", "API"], policy=policy, env=env, capture_output=True, text=True)
        assert seen.stdout.startswith("ghp_")
        assert len(seen.stdout.strip()) == len(token)
        assert token not in seen.stdout


def test_bad_policies_name_the_cause():
    with pytest.raises(sbx.PolicyError, match=r"dney.*deny") as caught:
        sbx.Policy(dney=["x"])
    assert pickle.loads(pickle.dumps(caught.value)).code == "SBX_EPOLICY"
    with pytest.raises(sbx.PolicyError, match=r"missing\.yaml"):
        sbx.Policy.load("missing.yaml")
    with pytest.raises(sbx.PolicyError, match="duplicate"):
        sbx.Policy({"deny": ["a"]}, deny=["b"])
    with pytest.raises(TypeError, match="must be a Policy"):
        sbx.run(["true"], policy={})
    with pytest.raises(sbx.UnsupportedError, match="fail-closed"):
        sbx.run(["touch", "ran"], policy=sbx.Policy(backend="ulimit", deny=["x"]))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: sbx.Policy.parse("{}\0deny: [x]"),
        lambda: sbx.Policy(deny=["a\0b"]),
        lambda: sbx.Policy().set("write", "/\0tmp"),
        lambda: sbx.Policy.load("a\0b"),
        lambda: sbx.Manager().check("read", "a\0b"),
        lambda: sbx.run(["echo", "a\0b"]),
        lambda: sbx.run(["true"], cwd=".\0b"),
        lambda: sbx.run(["true"], extra_env={"A": "a\0b"}),
    ],
)
def test_a_nul_is_an_error(attempt):
    with pytest.raises((ValueError, sbx.PolicyError), match=r"null byte|NUL"):
        attempt()


def test_a_policy_pickles_with_its_settings():
    policy = sbx.Policy(deny=["a"])
    policy.set("deny", "b")
    with pytest.raises(sbx.PolicyError):
        policy.set("limits.memory", "lots")
    Path("a").touch()
    Path("b").touch()
    for twin in pickle.loads(pickle.dumps(policy)), copy.copy(policy):
        assert twin == policy
        assert not allows(twin, "read", "a")
        assert not allows(twin, "read", "b")
        twin.set("deny", "c")
    assert allows(policy, "read", "c")


@pytest.mark.parametrize("edited", [False, True])
def test_the_file_of_an_unpickled_policy_stays_protected(edited):
    file = Path("policy.yaml")
    file.write_text("deny: [secret]\n")
    Path("secret").touch()
    pickled = pickle.dumps(sbx.Policy.load(file))
    if edited:
        file.write_text("mode: danger-full-access\n")
    before, policy = file.read_text(), pickle.loads(pickled)
    assert sbx.run("echo x >>policy.yaml", shell=True, policy=policy).returncode
    assert file.read_text() == before
    assert not allows(policy, "read", "secret")
    assert sbx.run("echo x >>policy.yaml", shell=True).returncode == 0


def test_a_policy_outlives_its_file():
    Path("policy.yaml").write_text("mode: read-only\n")
    pickled = pickle.dumps(sbx.Policy.load("policy.yaml"))
    os.remove("policy.yaml")
    assert not allows(pickle.loads(pickled), "write", "x")


def test_a_policy_can_come_from_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"mode: read-only\n")
    os.close(writer)
    policy = sbx.Policy.load(f"/dev/fd/{reader}")
    os.close(reader)
    assert not allows(policy, "write", "x")


def test_check_explain_and_doctor(outside):
    manager = sbx.Manager(sbx.Policy(deny=["secret"]))
    verdict = manager.check("write", outside / "x")
    assert (verdict.allowed, verdict.target) == (False, str(outside / "x"))
    assert verdict.grant.startswith(f"write={outside}")
    assert "deny" in manager.check("read", "secret").rule
    assert "secret" in manager.explain()
    assert manager.doctor()["selected"] == manager.backend
    with pytest.raises(ValueError, match="op is"):
        manager.check("delete", "x")
    with pytest.raises(TypeError, match="pickle the Policy"):
        pickle.dumps(manager)


def test_an_exec_env_confines_a_plain_subprocess(outside):
    script = f"touch inside; echo $WORD; touch {outside}/x"
    made = sbx.Manager().transform(script, shell=True, extra_env={"WORD": "a=b"})
    done = subprocess.run(made.argv, env=made.env, cwd=made.cwd, capture_output=True, text=True)
    assert done.stdout == "a=b\n"
    assert Path("inside").exists()
    assert not (outside / "x").exists()
    assert made.likely_denied(done.returncode, done.stderr)
    assert not made.likely_denied(1, "no luck")
    assert made.command_env["SANDBOX"] == made.backend


def test_debug_lines_go_to_logging(caplog):
    caplog.set_level("DEBUG", "sbx")
    sbx.run(["true"])
    assert not caplog.records
    sbx.run(["true"], policy=sbx.Policy(debug=True))
    assert caplog.records
