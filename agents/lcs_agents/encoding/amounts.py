"""Continuous actions: amounts that rules compute."""

import math
import operator
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.actions import Actions, action_names, actions_for
from lcs_agents.encoding.entries import LARGEST
from lcs_agents.encoding.names import checked_names
from lcs_agents.envs import space_of
from lcs_agents.envs.wrappers import without_clipping

MAX_AMOUNTS = 256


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

    def clipped(self, action: Any) -> np.ndarray:
        amounts = np.ravel(action)
        fits = amounts.dtype.kind in "fiu" and len(amounts) == len(self.low)
        if not (fits and np.isfinite(amounts).all()):
            raise ValueError(f"{action!r:.80} is not {len(self.low)} finite numbers")
        return amounts.clip(self.low, self.high)

    def from_env(self, action: Any) -> np.ndarray:
        amounts, clipped = np.ravel(action), self.clipped(action)
        for entry in np.flatnonzero(abs(amounts - clipped) > 1e-6 * self.scale):
            raise ValueError(
                f"{self.names[entry]} is {amounts[entry]:g}, outside its bounds of "
                f"{self.low[entry]:g} and {self.high[entry]:g}. Give the actions that the env "
                "took: SAC's buffer needs policy.unscale_action, and PPO's needs np.clip"
            )
        return clipped

    def allowed(self, mask: Any) -> np.ndarray:
        raise ValueError("an action mask needs discrete actions, and these are continuous")

    def moved_to(self, env: Any) -> "Amounts":
        moved = any_actions(env)
        if replace(moved, dtype=self.dtype, names=self.names) != self:
            raise ValueError(
                f"this env's action space, {space_of(env, 'action_space')}, is not the one that "
                "the rules were made for"
            )
        return replace(self, dtype=moved.dtype)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


AnyActions = Actions | Amounts


def any_actions(env: Any, names: Any = None) -> AnyActions:
    if not isinstance(space_of(env, "action_space"), spaces.Box):
        return actions_for(env, names)
    env = without_clipping(env)
    space: Any = space_of(env, "action_space")
    count = math.prod(space.shape)
    if space.dtype.kind != "f" or not 0 < count <= MAX_AMOUNTS:
        raise ValueError(
            f"the action space {space} must hold 1 to {MAX_AMOUNTS} real numbers. Use Discrete or "
            "MultiDiscrete for whole numbers"
        )
    low, high = np.array([space.low, space.high], float).reshape(2, -1).clip(-LARGEST, LARGEST)
    own = action_names(env, names, count) or amount_places(count)
    shape = tuple(map(int, space.shape))
    return Amounts(tuple(low.tolist()), tuple(high.tolist()), shape, space.dtype.name, own)


def amount_places(count: int) -> tuple[str, ...]:
    return ("action",) if count == 1 else tuple(f"action[{i}]" for i in range(count))


def read_actions(data: Mapping[str, Any]) -> AnyActions:
    if "low" not in data:
        return Actions.from_json(data)
    shape, dtype = tuple(map(operator.index, data["shape"])), np.dtype(data["dtype"])
    low, high = (tuple(map(float, data[key])) for key in ("low", "high"))
    fits = 0 < math.prod(shape) == len(low) == len(high) and all(map(operator.le, low, high))
    if not (fits and dtype.kind == "f"):
        raise ValueError("the bounds of its actions do not fit their shape")
    return Amounts(low, high, shape, dtype.name, checked_names("names", data["names"], len(low)))
