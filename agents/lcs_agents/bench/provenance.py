"""The software and the machine behind a result."""

import hashlib
import inspect
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import joblib

import lcs_gym
from lcs_agents.engine.fingerprint import fingerprint

PACKAGES = ("lcs-gym", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")
AGENTS_FOLDER = Path(__file__).parents[1]
RUNNING_MODULES = ("agents", "baselines", "run", "tabular", "tasks")


@cache
def versions() -> dict[str, str]:
    """Without build tags such as `+cpu`, which differ between the machines of a cluster."""
    return {name: version(name).partition("+")[0] for name in PACKAGES}


@cache
def code_digests() -> dict[str, str]:
    """Digests of this project's code, which changes in a checkout while its version does not."""
    tasks = Path(lcs_gym.__file__).parent
    ours = [path.relative_to(AGENTS_FOLDER) for path in AGENTS_FOLDER.rglob("*.py")]
    shared = [path for path in ours if path.parts[0] == "encoding" or len(path.parts) == 1]
    shared += [Path("bench", f"{name}.py") for name in RUNNING_MODULES]
    learners = [path for path in ours if path.parts[0] not in ("bench", "cli")]
    return {
        "tasks": _digest(p for p in tasks.rglob("*.*") if p.suffix in (".py", ".toml", ".txt")),
        "runs": _digest(AGENTS_FOLDER / path for path in shared),
        "classifier systems": _digest(AGENTS_FOLDER / path for path in learners),
    }


def source_digest(cls: type) -> str:
    """A digest of the files that define a class and its bases, outside the standard library,
    and of its kernels, wherever they are defined."""
    bases = [c for c in cls.__mro__ if c.__module__.split(".")[0] not in sys.stdlib_module_names]
    files = {getattr(inspect.getmodule(base), "__file__", None) for base in bases}
    kernels = fingerprint(cls.METHOD) if hasattr(cls, "METHOD") else ""
    return _digest(Path(file) for file in files if file) + kernels


def _digest(files: Iterable[Path]) -> str:
    contents = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:20]


@cache
def hardware() -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "processor": model[1] if model else platform.processor() or platform.machine(),
        "cores": joblib.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
