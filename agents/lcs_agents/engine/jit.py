"""How kernels are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from lcs_agents.engine.compiler import EntryPointCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one row of a structured array; its fields are attributes inside kernels

# Kernels never allocate, so they go without reference counts, which would cost more than the
# work itself. Division by zero is ruled out where it could arise, not checked each time.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Make `function` callable from compiled code. It is compiled with its first caller."""
    return register_jitable(pipeline_class=KernelCompiler, **OPTIONS)(function)


def view(function: Function) -> Function:
    """A one-line kernel that returns part of an array. Without reference counts, numba allows
    that only if it is written into its caller."""
    return numba.njit(inline="always")(function)  # type: ignore[return-value]


def entry_point(function: Function, name: str, calls: Iterable[Callable[..., Any]]) -> Function:
    """Make `function` callable from Python, compiled on first use and cached on disk.

    numba notices changes only in the file of the entry point, and its cache index is not safe
    from concurrent writers. A file name for each method and each state of the sources solves both.
    """
    folders = {Path(__file__).parent} | {Path(call.__code__.co_filename).parent for call in calls}
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    digest.update(repr(numba.config.BOUNDSCHECK).encode())  # type: ignore[attr-defined]
    function.__qualname__ = f"{name}_{function.__name__}_{digest.hexdigest()[:12]}"
    compiled = numba.njit(pipeline_class=EntryPointCompiler, **OPTIONS)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return compiled


class _Notice(event.Listener):
    def __init__(self, name: str) -> None:
        self.pending = f"lcs-gym: compiling the {name} kernels (some seconds, only once)\n"

    def on_start(self, event: event.Event) -> None:
        sys.stderr.write(self.pending)
        self.pending = ""

    def on_end(self, event: event.Event) -> None:
        pass


@cache
def compile_notice(name: str) -> event.Listener:
    """Tells the user, once for each method, why the first call takes seconds."""
    return _Notice(name)
