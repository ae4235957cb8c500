"""Action spaces as numbered choices: an agent picks an index, and the env gets its own action."""

import math
import operator
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.names import checked_names, declared_names, distinct_names
from lcs_agents.envs import is_remote, space_of
from lcs_agents.envs.wrappers import Change, changes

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
    def _indices(self) -> dict[tuple[int, ...], int]:
        return {tuple(action.ravel().tolist()): index for index, action in enumerate(self._table)}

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
        if (index := self._indices.get(tuple(np.ravel(action).tolist()))) is None:
            raise ValueError(f"{action!r:.80} is none of the env's {self.count} actions")
        return index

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
        """The same actions as `env` takes them, or an error if it takes others."""
        moved = actions_for(env)
        if replace(moved, names=self.names, dtype=self.dtype) != self:
            raise ValueError(
                f"this env's action space has {moved.count} actions from {moved.starts}, and the "
                f"agent's {self.count} from {self.starts}; make a new agent"
            )
        return replace(moved, names=self.names) if self.names != _plain_names(self) else moved

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Actions":
        try:
            sizes, starts, shape = (
                tuple(map(operator.index, data[key])) for key in ("sizes", "starts", "shape")
            )
            names, dtype = distinct_names(data["names"]), np.dtype(data["dtype"])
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


def actions_for(env: Any, names: Any = None) -> Actions:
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
    shape, dtype = tuple(map(int, space.shape or ())), np.dtype(space.dtype).name
    actions = Actions(tuple(sizes), tuple(starts), shape, dtype, ())
    own = None if shape and names is None else action_names(env, names, count)
    return replace(actions, names=own or _plain_names(actions))


def action_names(env: Any, given: Any, count: int) -> tuple[str, ...] | None:
    """Those given, or else the env's own, unless a wrapper has changed what its actions mean."""
    if given is not None:
        return checked_names("action_names", given, count)
    for layer, change in [] if isinstance(env, gym.Space) else changes(env)[::-1]:
        if Change.ACTIONS in change and is_remote(layer):
            break
        if (names := declared_names(layer, "action_names", count)) or Change.ACTIONS in change:
            return names
    return None


def _plain_names(actions: Actions) -> tuple[str, ...]:
    values = (np.add(action, actions.starts).tolist() for action in np.ndindex(*actions.sizes))
    return tuple(str(value) if actions.shape else f"action {value[0]}" for value in values)
