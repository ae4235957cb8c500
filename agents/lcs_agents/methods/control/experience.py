"""The steps that the agent remembers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_STARTS = 1000
_ENDLESS = 1000  # steps that are imagined of an episode with no known limit
_NUMBERS = ("state", "action", "reward", "next")


class Experience:
    """Once it is full, a new step takes the place of a random one, so old ones fade slowly.

    Attributes:
        seen: how many steps were ever added.
        time_limit: the most steps of an episode that was cut short, or 0.
        longest: the most steps of any episode.
        ranges: the lowest and the highest values in all states so far.
        steps: where none is `allowed`, the mask is unknown.
    """

    def __init__(self, capacity: int, inputs: int, action_width: int, choices: int) -> None:
        self.capacity = capacity
        self.seen = self.episodes = self.time_limit = self.longest = 0
        layout = [
            ("state", "f8", (inputs,)),
            ("action", "f4", (action_width,)),
            ("reward", "f8"),
            ("next", "f8", (inputs,)),
            ("ended", "?"),
            ("allowed", "?", (choices,)),
        ]
        self._steps = np.zeros(0, layout)
        self.ranges = np.repeat([[np.inf], [-np.inf]], inputs, axis=1)
        self._starts = np.zeros((_MOST_STARTS, inputs))

    @property
    def steps(self) -> np.ndarray:
        return self._steps[: self.seen]

    @property
    def starts(self) -> np.ndarray:
        return self._starts[: self.episodes]

    @property
    def horizon(self) -> int:
        """An episode that was cut short shows the time limit, unless another has outlasted it."""
        return (
            self.time_limit if self.time_limit >= self.longest > 0 else max(_ENDLESS, self.longest)
        )

    def add_length(self, steps: int, was_truncated: bool) -> None:
        self.longest = max(self.longest, steps)
        self.time_limit = max(self.time_limit, steps * was_truncated)

    def add(self, step: tuple[Any, ...], generator: np.random.Generator) -> None:
        if self.seen == len(self._steps) < self.capacity:
            self._steps = np.resize(self._steps, min(self.capacity, 2 * self.seen + 256))
        is_full = self.seen >= self.capacity
        self._steps[generator.integers(self.capacity) if is_full else self.seen] = step
        self.seen += 1
        np.minimum(self.ranges[0], np.minimum(step[0], step[3]), out=self.ranges[0])
        np.maximum(self.ranges[1], np.maximum(step[0], step[3]), out=self.ranges[1])

    def add_start(self, state: np.ndarray) -> None:
        self._starts[self.episodes % _MOST_STARTS] = state
        self.episodes += 1

    def arrays(self) -> dict[str, np.ndarray]:
        counts = np.array([self.seen, self.episodes, self.time_limit, self.longest])
        return {"steps": self.steps, "starts": self.starts, "counts": counts, "ranges": self.ranges}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.seen, self.episodes, self.time_limit = map(int, arrays["counts"][:3])
        self.longest = int(arrays["counts"][-1])  # older files end with the time limit
        steps, starts = arrays["steps"], arrays["starts"]
        if not (
            steps.dtype == self._steps.dtype
            and steps.shape == (min(self.seen, self.capacity),)
            and starts.shape == self.starts.shape
            and min(self.episodes, self.time_limit) >= 0
            and all(np.isfinite(each).all() for each in (starts, *(steps[n] for n in _NUMBERS)))
        ):
            raise ValueError("its remembered steps do not fit its inputs and actions")
        self._steps, self.starts[:] = steps.copy(), starts
        np.copyto(self.ranges, arrays.get("ranges", self.ranges), casting="no")
