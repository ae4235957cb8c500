"""Playing on a user's own env, and putting it back as it was.

A copy will not do: a wrapper's lambda goes on reading the original, EzPickle builds a new env from
the constructor's arguments, and a lock cannot be copied at all.
"""

import hashlib
import io
import logging
import pickle
import random
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.envs import layers
from lcs_agents.envs.wrappers import Change, changes

Undo = Callable[[], Any]
# These hold nothing that an episode changes, or nothing that can be taken back.
_LEFT_ALONE = (
    *(type(None), Number, str, bytes, range, Enum, PurePath, np.generic, np.dtype, ModuleType),
    *(gym.Space, gym.envs.registration.EnvSpec, io.IOBase, logging.Logger),
    *(type(threading.Lock()), type(threading.RLock())),
)
# While an env is borrowed, a wrapper with such an attribute neither logs, films nor objects.
_QUIET = {"results_writer": None, "allow_early_resets": True}
_QUIET |= {"recording": False, "episode_trigger": None, "step_trigger": None}


class Snapshot:
    """The state of an env and its wrappers, to be put back into the very same objects.

    An object that Python cannot look into, such as a date or a physics engine's state, is put back
    in its place but not changed back. One that cannot even be pickled is a handle, which playing
    may have freed: it stays as it is left, and so does whatever holds it.
    """

    def __init__(self, env: gym.Env) -> None:
        self._undo: dict[int, Undo] = {}
        self._opaque: list[tuple[Any, bytes | None]] = []
        self._with_handles: set[int] = set()
        self.changes, own = changes(env), layers(env)
        self._record([vars(layer) for layer in own], {id(layer) for layer in own})

    def is_whole(self) -> bool:
        """Whether `restore` leaves the env just as it was."""
        return all(digest and _digest(value) == digest for value, digest in self._opaque)

    def restore(self) -> None:
        for undo in self._undo.values():
            undo()

    def _record(self, waiting: list[Any], skipped: set[int]) -> None:
        found, holders = {}, defaultdict(list)
        while waiting:
            if id(value := waiting.pop()) not in found:
                found[id(value)] = value
                for part in self._parts(value):
                    is_code = callable(part) and not _is_plain(part)
                    if not (is_code or isinstance(part, _LEFT_ALONE) or id(part) in skipped):
                        holders[id(part)].append(id(value))
                        waiting.append(part)
        holding = [id(value) for value, digest in self._opaque if digest is None]
        while holding:
            if (key := holding.pop()) not in self._with_handles:
                self._with_handles.add(key)
                holding += holders[key]
                if not isinstance(found[key], dict):
                    self._undo.pop(key, None)

    def _parts(self, value: Any) -> Iterable[Any]:
        """Note how to put the value back, and give what it holds."""
        parts: Iterable[Any] = ()
        undo, pandas = None, sys.modules.get("pandas")
        if isinstance(value, np.ndarray):
            undo = partial(np.copyto, value, value.copy()) if value.flags.writeable else None
            parts = value.flat if value.dtype == object else ()
        elif isinstance(value, np.random.Generator):
            undo = partial(setattr, value.bit_generator, "state", value.bit_generator.state)
        elif isinstance(value, np.random.RandomState):
            undo = partial(value.set_state, value.get_state())
        elif isinstance(value, random.Random):
            undo = partial(value.setstate, value.getstate())
        elif pandas and isinstance(value, pandas.DataFrame | pandas.Series):
            undo = partial(_refill_table, value, value.copy())
        elif isinstance(value, dict):
            undo, parts = partial(self._refill_dict, value, dict(value)), value.values()
        elif isinstance(value, list | set | deque | bytearray):
            undo, parts = partial(_refill, value, [*value]), value
        elif isinstance(value, tuple | frozenset):
            parts = value
        elif _is_plain(value):
            state = object.__getstate__(value)
            slots = state[1] if isinstance(state, tuple) else {}
            undo = partial(_refill_slots, value, slots)
            parts = [getattr(value, "__dict__", None), *slots.values()]
        else:
            self._opaque.append((value, _digest(value)))
        if undo:
            self._undo[id(value)] = undo
        return parts

    def _refill_dict(self, container: dict[Any, Any], content: dict[Any, Any]) -> None:
        if id(container) in self._with_handles:
            kept = {k: v for k, v in content.items() if id(v) not in self._with_handles}
            content = container | kept
        _refill(container, content)


def _is_plain(value: Any) -> bool:
    """Whether its attributes are all of its state."""
    has_attributes = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    return has_attributes and type(value).__new__ in (object.__new__, SimpleNamespace.__new__)


def _digest(value: Any) -> bytes | None:
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # a class says that it cannot be pickled with any error that it likes
        return None


def _refill_table(table: Any, content: Any) -> None:
    table.__setstate__(content.copy().__getstate__())


def _refill_slots(holder: Any, slots: dict[str, Any]) -> None:
    for name, value in slots.items():
        object.__setattr__(holder, name, value)


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(content)


@contextmanager
def borrowed(
    env: gym.Env, user: Any = None, snapshot: Snapshot | None = None, adapts: bool = False
) -> Iterator[None]:
    """Play freely in here: `env` does not log, and is put back afterwards.

    Its normalisers keep their statistics, but for those of observations if it `adapts`. If it
    cannot be put back whole, and `user` is an agent of ours that trains on it, its episode is over.
    """
    before = []
    for layer, change in (snapshot.changes if snapshot else changes(env))[1:]:
        is_held = Change.REWARD_UNITS in change or (Change.UNITS in change and not adapts)
        quiet: dict[str, Any] = {"update_running_mean": False} if is_held else {}
        if not change & ~Change.TASK:
            quiet |= _QUIET
        for name in filter(partial(hasattr, layer), quiet):
            before.append((layer, name, getattr(layer, name)))
            setattr(layer, name, quiet[name])
    snapshot = snapshot or Snapshot(env)
    try:
        yield
    finally:
        snapshot.restore()
        for layer, name, value in before:
            setattr(layer, name, value)
        trains_there = hasattr(type(user), "end_episode") and layers(user.env)[0] is env.unwrapped
        if trains_there and not snapshot.is_whole():
            user.end_episode()


@contextmanager
def global_random_state_kept(seed: int) -> Iterator[None]:
    """Stable-Baselines3 trains from the global generators, which a policy or env may draw from."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state() if torch else None
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch:
        torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
