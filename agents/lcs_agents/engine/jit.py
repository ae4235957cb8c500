"""How kernels are compiled and cached."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from lcs_agents.engine.compiler import EntryPointCompiler, KernelCompiler
from lcs_agents.engine.fingerprint import fingerprint

config: Any = numba.config
Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one row of a structured array; its fields are attributes inside kernels

# Kernels never allocate, so they go without reference counts, which would cost more than the
# work itself. Division by zero is ruled out where it could arise, not checked each time.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Make `function` callable from compiled code. It is compiled with its first caller."""
    return register_jitable(pipeline_class=KernelCompiler, **OPTIONS)(function)


def view(function: Function) -> Function:
    """A one-line kernel that returns part of an array. Without reference counts, numba allows
    that only if it is written into its caller."""
    with jit_enabled():
        return numba.njit(inline="always")(function)  # type: ignore[return-value]


def entry_point(function: Function, name: str, **options: Any) -> Function:
    """Make `function` callable from Python, compiled on first use and cached on disk.

    numba notices changes only in the file of the entry point, and its cache index is not safe
    from concurrent writers. A file name for each state of the code that it calls solves both.
    """
    digest = fingerprint(function, config.BOUNDSCHECK, options)
    function.__qualname__ = re.sub(r"\W", "_", f"{name}_{function.__name__}_{digest}")
    with jit_enabled():
        compiled = numba.njit(pipeline_class=EntryPointCompiler, **OPTIONS, **options)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return compiled


@contextmanager
def jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging one's own code. Our kernels cannot run as Python."""
    before, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = before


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
