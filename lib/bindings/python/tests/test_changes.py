import asyncio
import os
import pickle
from pathlib import Path

import pytest

import sbx
import sbx.aio

ODD = os.fsdecode(b"odd\xff")
EDIT = ["sh", "-c", 'rm "$0"; echo new >added; printf "\\377\\n" >>edited', ODD]
CHANGES = (("added", "added"), ("edited", "modified"), (ODD, "deleted"))


@pytest.fixture
def manager(outside):
    Path(ODD).write_text("odd\n")
    Path("edited").write_text("old\n")
    return lambda mode: sbx.Manager(sbx.Policy(changes=mode, state=outside.parent / "state"))


def test_a_run_is_listed_shown_and_undone(manager):
    policy = manager("record")
    result = sbx.run(EDIT, policy=policy, check=True)
    assert pickle.loads(pickle.dumps(result)).changes == CHANGES
    assert [entry["id"] for entry in sbx.list_changes(policy=policy)] == [result.changes_id]

    changes = sbx.ChangeSet.open(result.changes_id, policy=policy)
    assert changes.changes() == CHANGES
    assert changes.status()["id"] == changes.id == sbx.ChangeSet.newest(policy=policy).id
    assert b"\n+\xff\n" in changes.diff() and b"edited" not in changes.diff(Path("added"))
    assert b"edited" in changes.diff(stat=True) and b"@@" not in changes.diff(stat=True)

    assert changes.undo([]) is None
    changes.undo([ODD])
    assert Path(ODD).read_text() == "odd\n" and Path("added").exists()
    changes.undo("added").undo()
    assert Path("added").read_text() == "new\n"
    changes.drop()
    with pytest.raises(sbx.Error, match=result.changes_id):
        sbx.ChangeSet.open(result.changes_id, policy=policy)


def test_a_run_without_changes_does_not_stand_for_an_earlier_one(manager):
    policy = manager("record")
    sbx.run(EDIT, policy=policy, check=True)
    result = sbx.run(["true"], policy=policy)
    assert (result.changes, result.changes_id) == ((), None)
    with pytest.raises(ValueError, match="changed nothing"):
        sbx.ChangeSet.open(result.changes_id, policy=policy)


def test_a_conflict_names_its_paths_and_force_keeps_the_hosts_version(manager):
    policy = manager("record")
    changes = sbx.ChangeSet.open(sbx.run(EDIT, policy=policy).changes_id, policy=policy)
    Path(ODD).write_text("the host's\n")
    with pytest.raises(sbx.ConflictError, match="odd") as caught:
        changes.undo()
    assert pickle.loads(pickle.dumps(caught.value)).paths == (ODD,)
    assert Path("added").exists()

    made = changes.undo(force=True)
    assert Path(ODD).read_text() == "odd\n"
    made.undo()
    assert Path(ODD).read_text() == "the host's\n"


def test_asyncio_applies_a_staged_run_and_undoes_that(manager):
    policy = manager("stage")

    async def main():
        try:
            result = await sbx.aio.run(EDIT, policy=policy, check=True)
        except sbx.UnsupportedError as error:
            pytest.skip(str(error))
        changes = await sbx.aio.ChangeSet.open(result.changes_id, policy=policy)
        assert await changes.changes() == result.changes == CHANGES
        assert b"+new" in await changes.diff()
        assert not Path("added").exists()
        made = await changes.apply()
        assert sorted(os.listdir()) == ["added", "edited"]
        await made.undo()
        assert sorted(os.listdir()) == ["edited", ODD]
        await changes.drop()
        assert changes.id not in [e["id"] for e in await sbx.aio.list_changes(policy=policy)]

    asyncio.run(main())
