"""Observations as rows of named real numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.channels import Part
from lcs_agents.encoding.encoder import values_of
from lcs_agents.encoding.spaces import entry_names, leaves
from lcs_agents.envs import space_of

MAX_INPUTS = 64
_LARGEST = 1e100  # squares must stay finite


@dataclass(frozen=True)
class Inputs:
    """Every entry of an observation, in order, with its name and its declared bounds."""

    parts: tuple[Part, ...]
    names: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        """A row for each observation, and whether `obs` was a batch rather than one."""
        rows, is_batch = values_of(self.parts, obs)
        if not (np.abs(rows) <= _LARGEST).all():
            row, entry = np.argwhere(~(np.abs(rows) <= _LARGEST))[0]
            value = "NaN" if np.isnan(rows[row, entry]) else rows[row, entry]
            raise ValueError(
                f"{self.names[entry]} is {value}; an observation must be finite, and below "
                f"{_LARGEST:g}"
            )
        return rows, is_batch

    def one(self, obs: Any) -> np.ndarray:
        rows, is_batch = self.batch(obs)
        if is_batch:
            raise ValueError(f"expected one observation, not a batch of shape {np.shape(obs)}")
        return rows[0]

    def moved_to(self, env: Any) -> "Inputs":
        moved = inputs_for(env)
        if moved.parts != self.parts:
            raise ValueError(
                f"this env's observation space, {space_of(env, 'observation_space')}, does not "
                f"have the shape of the agent's {len(self.names)} inputs; make a new agent"
            )
        return replace(moved, names=self.names)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"parts": [part.to_json() for part in self.parts]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Inputs":
        parts = tuple(map(Part.from_json, data["parts"]))
        low, high = (tuple(map(float, data[key])) for key in ("low", "high"))
        if not 0 < sum(part.size for part in parts) == len(low) == len(high) <= MAX_INPUTS:
            raise ValueError("its inputs do not fit its observations")
        return cls(parts, checked_names("names", data["names"], len(low)), low, high)


def inputs_for(env: Any, names: Sequence[str] | None = None) -> Inputs:
    found = leaves(space_of(env, "observation_space"))
    parts = tuple(Part(path, tuple(map(int, leaf.shape or ())), ()) for path, leaf in found)
    if not 0 < (count := sum(math.prod(part.shape) for part in parts)) <= MAX_INPUTS:
        raise ValueError(
            f"the observation has {count:,} numbers, and ControlLCS reads 1 to {MAX_INPUTS}. For "
            "an image or many sensors, use an ObservationWrapper to extract a few features, such "
            "as positions and speeds"
        )
    bounds = np.concatenate([np.reshape(_bounds(leaf), (2, -1)) for _, leaf in found], axis=1)
    low, high = map(tuple, bounds.astype(float).clip(-_LARGEST, _LARGEST).tolist())
    usual = [name for part in parts for name in entry_names(part.path, part.shape)]
    return Inputs(
        parts, checked_names("names", usual if names is None else names, count), low, high
    )


def checked_names(option: str, names: Any, count: int) -> tuple[str, ...]:
    listed = tuple(map(str, names)) if np.ndim(names) == 1 else ()
    if not len(listed) == len(set(listed)) == count:
        raise ValueError(f"{option} is {names!r:.200}; expected a list of {count} different names")
    return listed


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise ValueError(
        f"the observation space {space} is not supported; use an ObservationWrapper to turn it "
        "into a Box, or a Tuple or Dict of them"
    )
