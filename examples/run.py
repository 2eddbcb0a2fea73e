"""Runs commands in a sandbox: captured, streamed, denied, and retried with approval."""

import asyncio
import tempfile
from pathlib import Path

import sbx
from sbx import aio


def main(workspace: Path, cache: Path) -> None:
    def approve(request: sbx.Request) -> bool:
        print("asked for", *request.grants)
        return all(grant.startswith(f"write={cache}/") for grant in request.grants)

    policy = sbx.Policy(workspace=workspace, tmp="none", limits={"timeout": "1m"})
    manager = sbx.Manager(policy, approver=approve)
    print("back end:", manager.backend)
    print("may write the cache:", manager.check("write", cache).allowed)

    with sbx.Popen(["seq", "3"], policy=manager, stdout=sbx.PIPE, text=True) as process:
        for line in process.stdout or ():
            print("streamed", line, end="")

    result = asyncio.run(aio.run(["touch", cache / "file"], policy=manager, capture_output=True))
    for denial in result.denials:
        print(f"denied: {denial.op} {denial.target!r}")

    sbx.run(["touch", cache / "file"], policy=manager, stderr=sbx.PIPE, escalate=True, check=True)
    print("written after approval:", (cache / "file").exists())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        main(Path(first).resolve(), Path(second).resolve())
