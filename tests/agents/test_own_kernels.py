"""Kernels written outside the package: what the cache is keyed on, and what they may do."""

import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite import ir

from lcs_agents import XCS
from lcs_agents.engine.fingerprint import fingerprint
from lcs_agents.engine.jit import entry_point, kernel

IMPORTS = """
import collections, enum, functools, math, operator, types
import numba, numpy as np
from numba.extending import overload
"""
WRAPPED = """
def inner(x): return x
@functools.wraps(inner)
def used(x): return {} * inner(x)
"""
OVERLOADED = """
def used(x): pass
overload(used)(lambda x: lambda x: {} * x)
"""
EDITS = [
    ("used = np.{}", "tanh", "exp"),
    ("used = np.{}", "sum", "mean"),
    ("used = np.{}", "float32", "float64"),
    ("used = {}", "max", "min"),
    ("used = {}", "int", "float"),
    ("used = {}", "math", "np"),
    ("used = {}.sqrt", "math", "np"),
    ("used = operator.{}", "add", "sub"),
    ("used = {}", "((1, 2), 3)", "(1, (2, 3))"),
    ("used = {}", "(None, 1)", "(1, None)"),
    ("used = slice({})", 2, 3),
    ("used = np.array([{}, 1])[::2]", 2, 3),
    ("used = np.array([({},)], [('rate', 'f8')])[0]", 2, 3),
    ("class used(enum.IntEnum): RATE = {}", 2, 3),
    ("used = enum.Enum('Mode', dict(RATE={})).RATE", 2, 3),
    ("used = collections.namedtuple('Pair', '{}')(1, 2)", "RATE other", "other RATE"),
    ("used = types.SimpleNamespace(rate={})", 2, 3),
    ("used = functools.partial(max, {})", 2, 3),
    ("used = numba.njit(fastmath={})(lambda x: x)", True, False),
    ("used = numba.vectorize(lambda x: {} * x)", 2, 3),
    ("def used(x, *, rate={}): return rate * x", 2, 3),
    (WRAPPED, 2, 3),
    (OVERLOADED, 2, 3),
]
PRINTING = """
import numpy as np
from lcs_agents.engine.jit import entry_point, kernel

@kernel
def tell(values):
    print("first", values[0], len(values))

def run(values):
    tell(values)

entry_point(run, "printing")(np.array([1.5, 2.0]))
"""


def digest(source):
    module = {"__name__": "mine"}
    exec(f"{IMPORTS}{source}\ndef vote(x): return used(x), used.RATE", module)
    return fingerprint(module["vote"])


@pytest.mark.parametrize(("source", "before", "after"), EDITS)
def test_the_key_changes_just_when_something_that_a_kernel_uses_does(source, before, after):
    first, again, edited = (digest(source.format(value)) for value in (before, before, after))
    assert first == again != edited


def test_a_global_that_only_shares_its_name_with_a_field_does_not_count():
    assert digest("used, RATE = 1, np.random.default_rng()") == digest("used = 1")


def test_the_key_is_the_same_in_a_worker_and_after_compiling():
    kinds = numba.types.Array(numba.int64, 1, "C"), ir.VectorType(ir.IntType(64), 3)
    before = fingerprint(kinds)
    assert str(kinds[1]) == "<3 x i64>"  # which the type remembers
    assert fingerprint(kinds) == before
    assert fingerprint(pickle.loads(pickle.dumps(XCS.METHOD))) == fingerprint(XCS.METHOD)


@kernel
def double(x):
    return 2 * x


@kernel
def quadruple(x):
    return double(double(x))


@kernel
def tell_quadruple(x):
    print("got", x)
    return quadruple(x)


def test_plain_numba_functions_and_kernels_call_each_other(capsys):
    plain = numba.njit(lambda x: tell_quadruple(x) + double(x))
    middle = kernel(lambda x: plain(x) + quadruple(x))
    assert plain(1) == 6
    assert entry_point(lambda x: middle(x), "mixed")(np.int64(2)) == 20
    assert capsys.readouterr().out == "got 1\ngot 2\n"


def test_a_kernel_prints_when_compiled_and_when_cached(tmp_path):
    (tmp_path / "printing.py").write_text(PRINTING)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        command = [sys.executable, "printing.py"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.stdout == "first 1.5 2\n", done.stderr
    assert len(list(tmp_path.rglob("*printing_run*.nbi"))) == 1
