"""Runs a snippet under RestrictedPython. This catches mistakes; the policy is the boundary."""

from __future__ import annotations

import ast
import builtins
import importlib.machinery
import operator
import sys
import types
from typing import Any, NoReturn

MODULES = frozenset(
    """base64 bisect collections collections.abc copy datetime decimal fractions functools hashlib
    heapq itertools json math random re statistics string textwrap time""".split()  # noqa: SIM905
)
MORE_BUILTINS = """all any ascii bin bytearray bytes classmethod dict enumerate filter format
    frozenset iter list map max min next object print property reversed set sorted staticmethod
    sum super tuple zip""".split()  # noqa: SIM905
IN_PLACE: dict[str, Any] = {
    "+=": operator.iadd,
    "-=": operator.isub,
    "*=": operator.imul,
    "/=": operator.itruediv,
    "//=": operator.ifloordiv,
    "%=": operator.imod,
    "**=": operator.ipow,
    "<<=": operator.ilshift,
    ">>=": operator.irshift,
    "&=": operator.iand,
    "^=": operator.ixor,
    "|=": operator.ior,
    "@=": operator.imatmul,
}


class SentModules:
    """Imports the host's copy of RestrictedPython, so that an image need not have one."""

    def __init__(self, sources: dict[str, bytes]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self.sources:
            return None
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package="." not in name)

    def create_module(self, _spec: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))


class Printer:
    """In place of RestrictedPython's collector, so that print writes to standard output."""

    def __init__(self, _getattr: object) -> None:
        self._call_print = print


class Guards:
    """What restricted code calls in place of plain operations."""

    def __init__(self, refused: type[BaseException], get_attribute: Any) -> None:
        self.refused = refused
        self.get_attribute = get_attribute

    def refuse(self, message: str) -> NoReturn:
        raise self.refused(message)

    def screen(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType) and value.__name__ not in MODULES:
            self.refuse(f"the module {value.__name__} is not allowed")
        return value

    def read(self, owner: object, name: str) -> Any:
        try:
            self.get_attribute(owner, name, None, lambda *_: None)
        except (AttributeError, NotImplementedError) as error:
            self.refuse(str(error))
        return self.screen(getattr(owner, name))

    def write(self, owner: object) -> object:
        if isinstance(owner, types.ModuleType):
            self.refuse("a module may not be changed")
        return owner

    def load(self, name: str, *context: Any) -> types.ModuleType:
        # Code in C, such as strptime(), imports through its caller's builtins with a list here.
        if len(context) > 2 and context[2] == []:
            return __import__(name, *context)
        if name not in MODULES:
            self.refuse(f"import of {name} is not allowed")
        module = __import__(name, *context)
        for member in context[2] or ():
            self.screen(getattr(module, member, None))
        return module


def run(
    code: str,
    filename: str,
    names: dict[str, Any],
    sources: dict[str, bytes],
    refused: type[BaseException],
) -> None:
    sys.meta_path.insert(0, SentModules(sources))
    from RestrictedPython import Guards as library
    from RestrictedPython.compile import compile_restricted_exec

    # A mistake in the syntax is an ordinary error, and no refusal.
    compile(code, filename, "exec", dont_inherit=True)
    guards = Guards(refused, library.safer_getattr)
    compiled = compile_restricted_exec(code, filename, dont_inherit=True)
    if compiled.errors or compiled.code is None:
        guards.refuse("; ".join(compiled.errors))
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            named = [node.module] if isinstance(node, ast.ImportFrom) else None
            for module in named or [alias.name for alias in node.names]:
                if module not in MODULES:
                    guards.refuse(f"Line {node.lineno}: import of {module} is not allowed")

    allowed = {name: getattr(builtins, name) for name in MORE_BUILTINS}
    allowed.update(library.safe_builtins)
    allowed.update(
        {name: value for name, value in vars(builtins).items() if name.endswith("Error")},
        __import__=guards.load,
        __metaclass__=type,
        _apply_=lambda function, /, *args, **keywords: function(*args, **keywords),
        _getattr_=guards.read,
        _getitem_=operator.getitem,
        _getiter_=lambda iterable: iterable,
        _inplacevar_=lambda sign, left, right: IN_PLACE[sign](left, right),
        _iter_unpack_sequence_=library.guarded_iter_unpack_sequence,
        _print_=Printer,
        _print=Printer(None),
        _unpack_sequence_=library.guarded_unpack_sequence,
        _write_=guards.write,
    )
    names["__builtins__"] = allowed
    try:
        exec(compiled.code, names)
    except NameError as error:
        name = getattr(error, "name", None)
        if name and name not in allowed and hasattr(builtins, name):
            guards.refuse(f"{name} is not allowed")
        raise
