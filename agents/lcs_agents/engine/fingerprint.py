"""A digest of all the code and constants that compiling some kernels would read."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = (
    "numba",
    "numpy",
    "llvmlite",
    "math",
    "gymnasium",
)  # their versions are a matter for the caller


def fingerprint(*roots: Any) -> str:
    """numba freezes the globals that a kernel names, so they are followed, wherever they lie."""
    digest, seen = hashlib.sha256(_engine_sources()), set()

    def visit(value: Any, names: Iterable[str] = ()) -> None:
        value = inspect.unwrap(value) if callable(value) else value  # numba's decorators
        if isinstance(value, ModuleType):
            if value.__name__.partition(".")[0] not in _LIBRARIES:
                for name in (name for name in names if name in vars(value)):
                    if (id(value), name) not in seen:
                        seen.add((id(value), name))
                        visit(vars(value)[name], names)
        elif isinstance(value, FunctionType):
            if (id(value), "") not in seen and value.__module__.partition(".")[0] not in _LIBRARIES:
                seen.add((id(value), ""))
                codes = list(_codes(value.__code__))
                used = sorted({name for code in codes for name in code.co_names})
                visit([(code.co_code, code.co_names, code.co_consts) for code in codes])
                visit(value.__defaults__)
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                for each in (*cells, *map(value.__globals__.get, used)):
                    visit(each, used)
        elif isinstance(value, tuple | list):
            for each in value:
                visit(each, names)
        elif isinstance(value, dict) and (id(value), "") not in seen:
            seen.add((id(value), ""))
            visit(list(value.items()), names)
        elif isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif isinstance(value, frozenset):
            visit(sorted(value, key=repr))
        elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
            digest.update(f"{value!r},".encode())

    visit(roots)
    return digest.hexdigest()[:16]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@cache
def _engine_sources() -> bytes:
    """They also hold the compiler's options and the types of the state."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files).encode()
