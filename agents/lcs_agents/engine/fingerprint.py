"""A digest of all the code and constants that compiling some kernels would read."""

import dis
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.core.typing.templates import builtin_registry

# Their versions are a matter for the caller, as Python's is.
_LIBRARIES = ("numba", "numpy", "llvmlite", "gymnasium")
_STANDARD_LIBRARY = Path(dis.__file__).parent
_CLASS_CONTENTS = ("_member_map_", "_fields", "_field_defaults")  # of enums and named tuples
Names = tuple[str, ...]


def fingerprint(*roots: Any) -> str:
    """numba freezes the globals that a kernel names, so they are followed, wherever they lie."""
    overloads = _overloads()
    seen: dict[Any, tuple[str, Any]] = {}  # holds on to each value, so that no id is used again

    def digest(value: Any, names: Names) -> str:
        if type(value) in (type(None), bool, int, float, complex, str, bytes):
            return repr(value)
        if isinstance(value, FunctionType):
            names = _names_in(value.__code__)[0]
        if (key := (id(value), names)) not in seen:
            seen[key] = "itself", value  # for any part that leads back to it
            parts = (*_parts(value, names), *overloads.get(id(value), ()))
            text = repr([type(value).__qualname__, *(digest(part, names) for part in parts)])
            seen[key] = hashlib.sha256(text.encode()).hexdigest(), value
        return seen[key][0]

    return hashlib.sha256(_engine_sources() + digest(roots, ()).encode()).hexdigest()[:16]


def _parts(value: Any, names: Names) -> list[Any]:
    """All that makes the value what it is, for code that uses the attributes `names`."""
    if type(value) in (tuple, list):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Enum):
        return [type(value), value.name, value.value]
    if isinstance(value, CodeType):
        code = value.co_code, value.co_exceptiontable
        return [*code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, ModuleType):
        own = {} if _is_library(value.__name__) else vars(value)
        return [value.__name__, *(own[name] for name in names if name in own)]
    if isinstance(value, type):
        owners = [vars(base) for base in value.__mro__ if not _is_library(base.__module__)]
        used = [own[name] for own in owners for name in names + _CLASS_CONTENTS if name in own]
        return [value.__qualname__, *used]
    if isinstance(value, FunctionType):
        if _is_library(value.__globals__.get("__name__", "")):
            return [value.__module__, value.__qualname__]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__globals__.get(name) for name in _names_in(value.__code__)[1]]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *used]
    if callable(value) and hasattr(value, "__wrapped__"):  # numba's decorators
        return [value.__wrapped__, *(getattr(value, n, None) for n in ("targetoptions", "locals"))]
    if type(value).__module__.startswith(("numba.", "llvmlite.")):
        return [repr(value)]  # their types gather caches while code is compiled
    return _pickled_parts(value)


def _pickled_parts(value: Any) -> list[Any]:
    """What pickle would rebuild the value from. One that it cannot rebuild counts by its repr,
    which usually has an address: needless compiling is better than stale code."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        try:
            reduced = value.__reduce__()
        except Exception:
            return [repr(value)]
    if isinstance(reduced, str):  # a name in a module
        return [getattr(value, "__module__", None), reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


@cache
def _names_in(code: CodeType) -> tuple[Names, Names]:
    """All the names that the code and its inner functions use, and those that are globals."""
    names = set(code.co_names)
    globals_ = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_names, inner_globals = _names_in(constant)
            names.update(inner_names)
            globals_.update(inner_globals)
    return tuple(sorted(names)), tuple(sorted(globals_))


def _overloads() -> dict[int, list[Any]]:
    """By a function's id, the code that `numba.extending.overload` has put in its place."""
    found = defaultdict(list)
    for function, numba_type in builtin_registry.globals:
        for template in getattr(numba_type, "templates", ()):
            overload = getattr(template, "_overload_func", None)
            if overload and not _is_library(overload.__module__ or "numba"):  # made by exec
                found[id(function)].append(overload)
    return found


@cache
def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    file = getattr(sys.modules.get(package), "__file__", None)  # a user's may have the same name
    return file is None or Path(file).is_relative_to(_STANDARD_LIBRARY)


@cache
def _engine_sources() -> bytes:
    """They also hold the compiler's options and the types of the state."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files).encode()
