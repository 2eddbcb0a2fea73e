"""The sandbox that a snippet's interpreter gets."""

import functools
import json
import os
import sys
from typing import NamedTuple

from ._errors import UnsupportedError
from ._ffi import lib, read_text
from ._live import Handle
from ._manager import Manager
from ._policy import Policy, Recipe

GUEST = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_guest")
DEFAULT_IMAGE = "python:3-slim"
_LIBRARY_IMAGE = "ubuntu:22.04"


class Interpreter(NamedTuple):
    manager: Manager | Handle
    program: str
    is_own: bool  # the very Python that the host runs on
    start_in: str | None  # None is the workspace
    move_to: str | None


def _installation() -> list[str]:
    """Not the prefixes whole: one may be a project's folder, or hold a user's data."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    parts = {"bin", "lib", sys.platlibdir, "pyvenv.cfg"}
    paths = {os.path.join(prefix, part) for prefix in prefixes for part in parts}
    paths.add(os.path.realpath(sys.executable))
    if getattr(sys, "_framework", None):
        paths.add(sys.base_prefix)
    return sorted(filter(os.path.exists, paths))


def _confine(recipe: Recipe, preset: str | None) -> Policy:
    policy = Policy._from_recipe(recipe)
    policy.set("mode", "read-only")
    policy.set("env.inherit", "none")
    policy.set("read", ":system")
    # Somewhere to start that holds nothing of the user's. A container needs one of the host's.
    policy.set("read", GUEST)
    if preset is not None or not recipe.mentions("preset"):
        policy.set("limits.preset", "low" if preset is None else preset)
    return policy


def _with_scratch(policy: Policy) -> Manager | None:
    roomier = Policy._from_recipe(policy._recipe)
    roomier.set("tmp", "private")
    manager = Manager(roomier)
    try:
        manager.backend  # noqa: B018
    except UnsupportedError:
        return None
    return manager


def _choose_program(backend: str) -> tuple[str, bool]:
    """The second value says whether it is the host's own."""
    if backend == "docker":
        return "python3", False
    if not sys.executable:
        raise UnsupportedError("this host has no Python program to start", "SBX_EUNSUPPORTED")
    return sys.executable, True


@functools.lru_cache(maxsize=32)
def _prepare(recipe: Recipe, preset: str | None, _host: object) -> Interpreter:
    policy = _confine(recipe, preset)
    manager = Manager(policy)
    trial = manager.transform(["python3"], cwd=GUEST)
    # The mention of a preset was of something else, since every preset has a timeout.
    if trial.timeout is None:
        policy.set("limits.preset", "low")
    program, is_own = _choose_program(trial.backend)
    if not is_own:
        inner = json.loads(read_text(lib.sbx_exec_env_json, trial._pointer))["inner"]
        if _LIBRARY_IMAGE in inner:
            policy.set("docker.image", DEFAULT_IMAGE)
    else:
        for path in _installation():
            policy.set("read", path)
        policy.set("env.keep", "LD_LIBRARY_PATH")
    scratch = None if recipe.mentions("tmp") else _with_scratch(policy)
    manager = scratch or Manager(policy)
    if manager.check("read", "."):
        return Interpreter(manager, program, is_own, None, None)
    return Interpreter(manager, program, is_own, GUEST, "/tmp" if scratch else None)


def get(policy: Policy | Handle | None, preset: str | None) -> Interpreter:
    """Kept between calls, because a new manager has to probe the kernel."""
    if policy is None:
        return _prepare(Recipe(b"workspace: /"), preset, None)
    if isinstance(policy, Handle):
        if preset is not None:
            raise ValueError("preset may not be used in a live sandbox: its policy sets the limits")
        return Interpreter(policy, *_choose_program(policy.status()["backend"]), None, None)
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
    return _prepare(policy._recipe, preset, (os.getcwd(), tuple(os.environb.items())))
