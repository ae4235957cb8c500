"""The software and the machine behind a result."""

import hashlib
import inspect
import os
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib

import lcs_gym
from lcs_agents.bench.tasks import Task
from lcs_agents.engine.fingerprint import fingerprint
from lcs_agents.envs import layers

PACKAGES = (
    "lcs-gym",
    "gymnasium",
    "numpy",
    "numba",
    "torch",
    "stable-baselines3",
    "sb3-contrib",
    "rl_zoo3",
)
AGENTS_FOLDER = Path(__file__).parents[1]
RUNNING_MODULES = ("adapting", "agents", "baselines", "judging", "run", "tabular", "tasks")


@cache
def versions() -> dict[str, str]:
    """Without build tags such as `+cpu`, which differ between the machines of a cluster."""
    return {name: version(name).partition("+")[0] for name in PACKAGES}


@cache
def code_digests() -> dict[str, str]:
    """Digests of this project's code, which changes in a checkout while its version does not."""
    tasks = Path(lcs_gym.__file__).parent
    ours = [path.relative_to(AGENTS_FOLDER) for path in AGENTS_FOLDER.rglob("*.py")]
    floors = "envs", "encoding", "evaluation"
    shared = [path for path in ours if path.parts[0] in floors or len(path.parts) == 1]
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
    paths = [Path(file) for file in files if file and os.path.isfile(file)]
    if inspect.getmodule(cls) is None or not hasattr(
        inspect.getmodule(cls), "__file__"
    ):  # a notebook's
        kernels += fingerprint(
            [
                v.__code__.co_code + repr(v.__code__.co_consts).encode()
                for v in vars(cls).values()
                if isinstance(v, FunctionType)
            ]
        )
    return _digest(paths) + kernels


def task_facts(task: Task) -> list[Any]:
    """All that makes the task what it is, including what its id stands for at present."""
    spec = task.registration()
    wrappers = [(each.entry_point, each.kwargs) for each in spec.additional_wrappers]
    registered = [spec.entry_point, spec.kwargs, spec.max_episode_steps, wrappers]
    sources = [source_digest(type(layer)) for layer in layers(task.make())]
    return [task.id, task.options, task.episodes, _content([*registered, task.wrappers]), sources]


def _content(value: Any) -> Any:
    """Any value as plain data that changes when it does, or when a file that it names does."""
    if isinstance(value, dict):
        return {str(key): _content(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_content(each) for each in value]
    if isinstance(value, str | Path) and os.path.isfile(value):
        return _digest([Path(value)])
    if isinstance(value, partial):
        return _content([value.func, value.args, value.keywords])
    if isinstance(value, FunctionType):
        return fingerprint(value)
    if isinstance(value, type):
        return [value.__qualname__, source_digest(value)]
    if isinstance(value, str | int | float | None):
        return value
    try:
        return joblib.hash(value)
    except Exception:  # a lock, say: there is nothing in it to compare
        return type(value).__qualname__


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
