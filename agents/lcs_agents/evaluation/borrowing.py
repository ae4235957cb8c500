"""Playing on a user's own env, and putting it back as it was.

A copy will not do: a wrapper's lambda goes on reading the original, EzPickle builds a new env from
the constructor's arguments, and a lock cannot be copied at all.
"""

import io
import logging
import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.envs import layers

Undo = Callable[[], Any]
# These hold nothing that an episode changes, or nothing that can be taken back.
_LEFT_ALONE = (
    *(type(None), Number, str, bytes, range, Enum, PurePath, np.generic, np.dtype, ModuleType),
    *(gym.Space, gym.envs.registration.EnvSpec, io.IOBase, logging.Logger),
    *(type(threading.Lock()), type(threading.RLock())),
)


class Snapshot:
    """The state of an env and its wrappers, to be put back into the very same objects.

    A layer that keeps state outside Python, such as a physics engine's, stays as it is left.
    """

    def __init__(self, env: gym.Env) -> None:
        self.is_whole = True
        self._undo: list[Undo] = []
        self._seen = {id(layer) for layer in layers(env)}
        for layer in layers(env):
            try:
                self._undo += list(self._record(vars(layer)))
            except _Opaque:
                self.is_whole = False

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def _record(self, value: Any) -> Iterator[Undo]:
        waiting = [value]
        while waiting:
            value = waiting.pop()
            if isinstance(value, _LEFT_ALONE) or callable(value) or id(value) in self._seen:
                continue
            self._seen.add(id(value))
            if isinstance(value, np.ndarray):
                if value.flags.writeable:
                    yield partial(np.copyto, value, value.copy())
                waiting += list(value.flat) if value.dtype == object else []
            elif isinstance(value, np.random.Generator):
                yield partial(setattr, value.bit_generator, "state", value.bit_generator.state)
            elif isinstance(value, np.random.RandomState):
                yield partial(value.set_state, value.get_state())
            elif isinstance(value, random.Random):
                yield partial(value.setstate, value.getstate())
            elif isinstance(value, dict | list | set | deque | bytearray):
                yield partial(_refill, value, dict(value) if isinstance(value, dict) else [*value])
                waiting += value.values() if isinstance(value, dict) else value
            elif isinstance(value, tuple | frozenset):
                waiting += value
            elif hasattr(value, "__dict__") and type(value).__new__ is object.__new__:
                waiting.append(vars(value))
            else:
                raise _Opaque


class _Opaque(Exception):
    pass


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(content)


@contextmanager
def borrowed(env: gym.Env, user: Any = None, snapshot: Snapshot | None = None) -> Iterator[None]:
    """Play freely in here: `env` neither logs nor adapts, and is put back afterwards.

    If that cannot be done, and `user` is an agent of ours that trains on it, its episode is over.
    """
    quiet = {"results_writer": None, "update_running_mean": False}  # Monitor's; Normalize...'s
    before = [
        (layer, k, getattr(layer, k)) for layer in layers(env) for k in quiet if hasattr(layer, k)
    ]
    for layer, name, _ in before:
        setattr(layer, name, quiet[name])
    snapshot = snapshot or Snapshot(env)
    try:
        yield
    finally:
        snapshot.restore()
        for layer, name, value in before:
            setattr(layer, name, value)
        trains_there = hasattr(type(user), "end_episode") and layers(user.env)[0] is env.unwrapped
        if trains_there and not snapshot.is_whole:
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
