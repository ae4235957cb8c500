"""Action spaces as numbered choices: the engine picks an index, and the env gets its own action."""

import math
import operator
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorActionWrapper

from lcs_agents.envs import layers, remote_attribute, space_of

MAX_ACTIONS = 256


@dataclass(frozen=True)
class Actions:
    """Every action of a space, in the order of its indices 0 to `count - 1`.

    An action has an entry for each of `sizes` and `starts`, laid out as `shape`, which is `()`
    for `Discrete`. A rule shows its action as `first + index`: the env's own number for
    `Discrete`, and the place in the list of combinations for the other spaces.
    """

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str
    names: tuple[str, ...]

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def first(self) -> int:
        return 0 if self.shape else self.starts[0]

    @cached_property
    def _table(self) -> np.ndarray:
        combinations = np.array(list(np.ndindex(self.sizes))) + self.starts
        return combinations.astype(self.dtype).reshape(-1, *self.shape)

    @cached_property
    def mask_places(self) -> np.ndarray:
        """For each index, the entries of a mask that must allow it."""
        return np.array(list(np.ndindex(self.sizes))) + np.cumsum((0, *self.sizes[:-1]))

    def to_env(self, index: int) -> Any:
        return self._table[index].copy() if self.shape else self.starts[0] + index

    def to_env_batch(self, indices: Any) -> np.ndarray:
        return self._table[np.asarray(indices, np.intp)]

    def from_env(self, action: Any) -> int:
        """The index of one of the env's actions."""
        for index, known in enumerate(self._table):
            if np.array_equal(known, action):
                return index
        raise ValueError(f"{action!r} is none of the env's {self.count} actions")

    def allowed(self, mask: Any) -> np.ndarray:
        """Which indices a mask, or each of a batch of them, allows.

        As in sb3-contrib, a mask lists the values of the action's first entry, then the second's.
        """
        mask = np.asarray(mask)
        if mask.shape[-1:] != (sum(self.sizes),) or mask.dtype.kind not in "biuf":
            raise ValueError(
                f"the action mask is {mask!r:.80}; expected {sum(self.sizes)} truth values, one "
                "for each value of the action"
            )
        allowed = mask != 0
        if len(self.sizes) > 1:
            allowed = allowed[..., self.mask_places].all(axis=-1)
        if not allowed.any(axis=-1).all():
            raise ValueError("the action mask allows no action; allow one, or end the episode")
        return allowed

    def moved_to(self, env: Any) -> "Actions":
        """The same actions under `env`'s names, or an error if it takes others."""
        moved = actions_for(env)
        if replace(moved, names=self.names, dtype=self.dtype) != self:
            raise ValueError(
                f"this env's action space has {moved.count} actions from {moved.starts}, and the "
                f"agent's {self.count} from {self.starts}; make a new agent"
            )
        return moved

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Actions":
        try:
            sizes, starts, shape = (
                tuple(map(operator.index, data[key])) for key in ("sizes", "starts", "shape")
            )
            names, dtype = tuple(map(str, data["names"])), np.dtype(data["dtype"])
            valid = (
                min(sizes + shape) > 0
                and math.prod(sizes) == len(names) <= MAX_ACTIONS
                and math.prod(shape) == len(sizes) == len(starts)
                and dtype.kind in "iu"
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"not a description of actions: {error!r}") from error
        if not valid:
            raise ValueError(f"not a description of actions: sizes {sizes}, {len(names)} names")
        return cls(sizes, starts, shape, dtype.name, names)


def actions_for(env: Any) -> Actions:
    """The actions of an env, a vector env or an action space."""
    space = space_of(env, "action_space")
    sizes: Any
    if isinstance(space, spaces.Discrete):
        sizes, starts = [int(space.n)], [int(space.start)]
    elif isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
    elif isinstance(space, spaces.MultiBinary):
        sizes, starts = [2] * math.prod(space.shape), [0] * math.prod(space.shape)
    else:
        is_box = isinstance(space, spaces.Box)
        raise ValueError(
            f"the action space {space} is {'continuous' if is_box else 'not supported'}; this "
            "agent needs Discrete, MultiDiscrete or MultiBinary actions. "
            + ("Use ControlLCS, which computes its actions, or offer" if is_box else "Offer")
            + " a few fixed actions through a wrapper, such as "
            "gymnasium.wrappers.DiscretizeAction(env, bins=5)"
        )
    count = math.prod(sizes)
    if count > MAX_ACTIONS:
        raise ValueError(
            f"the action space {space} has more than {MAX_ACTIONS} actions, and every one needs "
            "rules of its own. Offer the useful ones as Discrete through a gymnasium.ActionWrapper"
        )
    if space.shape:
        names = [str(np.add(action, starts).tolist()) for action in np.ndindex(*sizes)]
    else:
        names = _own_names(env, count) or [f"action {starts[0] + i}" for i in range(count)]
    shape = tuple(map(int, space.shape or ()))
    return Actions(tuple(sizes), tuple(starts), shape, np.dtype(space.dtype).name, tuple(names))


def _own_names(env: Any, count: int) -> list[str]:
    base, *wrappers = layers(env)
    if any(isinstance(layer, gym.ActionWrapper | VectorActionWrapper) for layer in wrappers):
        return []
    if remote_attribute(base, "action", fetch=False):
        return []
    names = [
        str(n) for n in remote_attribute(base, "action_names") or getattr(base, "action_names", ())
    ]
    return names if len(names) == count else []
