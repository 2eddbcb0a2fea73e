"""Runs a workflow file, each step in the sandbox that it asks for.

    pip install PyYAML RestrictedPython
    python workflow.py workflow.yaml

A step sees the file's inputs, and each earlier step's result under that step's name. The file
chooses its own sandboxes, so it must come from someone who may do that.
"""

import sys
from pathlib import Path

import yaml

import sbx


def run_workflow(file: Path) -> None:
    workflow = yaml.safe_load(file.read_text())
    variables = dict(workflow.get("inputs", {}))
    for step in workflow["steps"]:
        name = step["name"]
        try:
            done = sbx.run_python(
                step["code"],
                inputs=variables,
                restricted=step.get("restricted", False),
                policy=sbx.Policy(sandbox=step["sandbox"]),
            )
        except sbx.Error as error:
            sys.exit(f"{name}: {error}")
        print(done.stdout, end="")
        for denial in done.denials:
            if not denial.routine:
                print(f"{name}: denied {denial.op} {denial.target!r}")
        if not done.success:
            sys.exit(f"{name}: {done.error}")
        print(f"{name}: {done.result!r} ({done.backend}, {done.execution_time:.2f} s)")
        variables[name] = done.result


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: workflow.py FILE")
    run_workflow(Path(sys.argv[1]))
