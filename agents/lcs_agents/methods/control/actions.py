"""The two kinds of action: a choice among a few, and amounts that are computed."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.actions import Actions, actions_for
from lcs_agents.envs import space_of
from lcs_agents.methods.control.inputs import checked_names

MAX_CHOICES, MAX_AMOUNTS = 32, 8


@dataclass(frozen=True)
class Amounts:
    """A `Box` of actions, flattened. It stands in for `Actions`, with nothing to choose among."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    shape: tuple[int, ...]
    dtype: str
    names: tuple[str, ...]

    count = 0

    @cached_property
    def centre(self) -> np.ndarray:
        return np.add(self.high, self.low) / 2

    @cached_property
    def scale(self) -> np.ndarray:
        return np.subtract(self.high, self.low) / 2

    def to_env(self, amounts: Any) -> np.ndarray:
        return np.array(amounts, self.dtype).reshape(self.shape)

    def to_env_batch(self, amounts: Any) -> np.ndarray:
        return np.array(amounts, self.dtype).reshape(-1, *self.shape)

    def from_env(self, action: Any) -> np.ndarray:
        amounts = np.ravel(action)
        fits = amounts.dtype.kind in "fiu" and len(amounts) == len(self.low)
        if not (fits and np.isfinite(amounts).all()):
            raise ValueError(f"{action!r:.80} is not {len(self.low)} finite numbers")
        return amounts.clip(self.low, self.high)

    def allowed(self, mask: Any) -> np.ndarray:
        raise ValueError("an action mask needs discrete actions, and these are continuous")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


AnyActions = Actions | Amounts


def control_actions(env: Any, names: Sequence[str] | None = None) -> AnyActions:
    space = space_of(env, "action_space")
    actions = _amounts(space) if isinstance(space, spaces.Box) else actions_for(env)
    if actions.count > MAX_CHOICES:
        raise ValueError(
            f"the action space {space} has {actions.count} actions, and ControlLCS chooses among "
            f"{MAX_CHOICES}. If they are amounts, offer a Box through an ActionWrapper"
        )
    if names is None:
        return actions
    return replace(actions, names=checked_names("action_names", names, len(actions.names)))


def moved_actions(actions: AnyActions, env: Any) -> AnyActions:
    moved = replace(control_actions(env), names=actions.names)
    if replace(moved, dtype=actions.dtype) != actions:
        raise ValueError(
            f"this env's action space, {space_of(env, 'action_space')}, is not the one that the "
            "agent was made for; make a new agent"
        )
    return moved


def read_actions(data: Mapping[str, Any]) -> AnyActions:
    if "low" not in data:
        return Actions.from_json(data)
    shape = tuple(map(operator.index, data["shape"]))
    low, high = (np.array(data[key], data["dtype"]).reshape(shape) for key in ("low", "high"))
    return control_actions(spaces.Box(low, high, dtype=data["dtype"]), data["names"])


def _amounts(space: spaces.Box) -> Amounts:
    count = math.prod(space.shape)
    if space.dtype.kind != "f" or not (space.is_bounded() and (space.low < space.high).all()):
        raise ValueError(
            f"the action space {space} must hold real numbers, each between two different finite "
            "bounds. Declare those, or use Discrete for whole numbers"
        )
    if not 0 < count <= MAX_AMOUNTS:
        raise ValueError(
            f"the action has {count} numbers, and ControlLCS computes 1 to {MAX_AMOUNTS}. Use an "
            "ActionWrapper to drive them from fewer"
        )
    low, high = (tuple(bound.ravel().tolist()) for bound in (space.low, space.high))
    names = ("action",) if count == 1 else tuple(f"action[{i}]" for i in range(count))
    return Amounts(low, high, tuple(map(int, space.shape)), space.dtype.name, names)
