"""The steps that the agent remembers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.engine.snapshot import copy_saved

PAST = 8  # earlier actions that are kept with each step, since an effect may come late
_MOST_STARTS = 1000
ENDLESS = 1000  # steps that count as an episode where there is no known limit


def at_rest(actions: AnyActions) -> np.ndarray:
    """The action before an episode, as it is remembered: no choice, or the amounts nearest 0."""
    if not isinstance(actions, Amounts):
        return np.zeros(actions.count, np.float32)
    return (-actions.centre / actions.scale).clip(-1, 1).astype(np.float32)


class Experience:
    """
    Attributes:
        seen: how many steps were ever added.
        time_limit: the most steps of an episode that was cut short, or 0.
        assumed_limit: what stands in for that until it is known.
        longest: the most steps of an episode that has ended.
        reached: the most steps of any episode.
        ranges: the lowest and the highest values in the states that are no longer kept.
        steps: `allowed` is the mask after the step, and allows nothing if that is unknown.
    """

    _COUNTS = "seen", "episodes", "time_limit", "longest", "reached"

    def __init__(self, inputs: int, action_width: int, choices: int) -> None:
        self.seen = self.episodes = self.time_limit = self.longest = self.reached = self._kept = 0
        self.assumed_limit = ENDLESS
        layout = [
            ("state", "f8", (inputs,)),
            ("action", "f4", (action_width,)),
            ("reward", "f8"),
            ("next", "f8", (inputs,)),
            ("ended", "?"),
            ("allowed", "?", (choices,)),
            ("past", "f4", (PAST, action_width)),
        ]
        self._steps = np.zeros(0, layout)
        self._starts = np.zeros((_MOST_STARTS, inputs))
        self.ranges = np.repeat([[np.inf], [-np.inf]], inputs, axis=1)

    @property
    def steps(self) -> np.ndarray:
        return self._steps[: self._kept]

    @property
    def starts(self) -> np.ndarray:
        return self._starts[: self.episodes]

    @property
    def horizon(self) -> int:
        """An episode that was cut short shows the time limit, unless another has outlasted it."""
        is_known = self.time_limit >= self.reached > 0
        return self.time_limit if is_known else max(self.assumed_limit, self.longest)

    def add(self, step: tuple[Any, ...]) -> None:
        if self._kept == len(self._steps):
            self._steps = np.resize(self._steps, 2 * self._kept + 1)
        self._steps[self._kept] = step
        self.seen, self._kept = self.seen + 1, self._kept + 1

    def add_start(self, state: np.ndarray) -> None:
        self._starts[self.episodes % _MOST_STARTS] = state
        self.episodes += 1

    def add_length(self, steps: int, has_ended: bool, was_truncated: bool) -> None:
        self.reached = max(self.reached, steps)
        self.longest = max(self.longest, steps * has_ended)
        self.time_limit = max(self.time_limit, steps * was_truncated)

    def thin_out(self, capacity: int, generator: np.random.Generator) -> None:
        """Keep that many, drawn at random, so that old steps fade slowly."""
        if self._kept > capacity:
            states = np.vstack([self.steps["state"], self.steps["next"]])
            self.ranges[0] = np.minimum(self.ranges[0], states.min(axis=0))
            self.ranges[1] = np.maximum(self.ranges[1], states.max(axis=0))
            kept = np.sort(generator.choice(self._kept, capacity, replace=False))
            self._steps, self._kept = self.steps[kept], capacity

    def arrays(self) -> dict[str, np.ndarray]:
        counts = np.array([getattr(self, name) for name in self._COUNTS])
        return {"steps": self.steps, "starts": self.starts, "counts": counts, "ranges": self.ranges}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        # In version 2 of the format the counts end with the time limit.
        counts = np.pad(arrays["counts"], (0, len(self._COUNTS) - len(arrays["counts"])), "edge")
        vars(self).update(zip(self._COUNTS, map(int, counts), strict=True))
        self._kept = len(arrays["steps"])
        self._steps = np.zeros(self._kept, self._steps.dtype)
        if counts.min() < 0 or arrays["starts"].shape != self.starts.shape:
            raise ValueError("its remembered steps do not fit its inputs and actions")
        copy_saved({"steps": self._steps, "starts": self.starts}, arrays)
        np.copyto(self.ranges, arrays.get("ranges", self.ranges), casting="no")
