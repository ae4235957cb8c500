"""The steps that the agent remembers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_STARTS = 1000
_NUMBERS = ("state", "action", "reward", "next")


class Experience:
    """Once it is full, a new step takes the place of a random one, so old ones fade slowly.

    Attributes:
        seen: how many steps were ever added.
        time_limit: the most steps of an episode that was cut short, or 0.
        steps: where none is `allowed`, the mask is unknown.
    """

    def __init__(self, capacity: int, inputs: int, action_width: int, choices: int) -> None:
        self.capacity, self.seen, self.episodes, self.time_limit = capacity, 0, 0, 0
        layout = [
            ("state", "f8", (inputs,)),
            ("action", "f4", (action_width,)),
            ("reward", "f8"),
            ("next", "f8", (inputs,)),
            ("ended", "?"),
            ("allowed", "?", (choices,)),
        ]
        self._steps = np.zeros(0, layout)
        self._starts = np.zeros((_MOST_STARTS, inputs))

    @property
    def steps(self) -> np.ndarray:
        return self._steps[: self.seen]

    @property
    def starts(self) -> np.ndarray:
        return self._starts[: self.episodes]

    def add(self, step: tuple[Any, ...], generator: np.random.Generator) -> None:
        if self.seen == len(self._steps) < self.capacity:
            self._steps = np.resize(self._steps, min(self.capacity, 2 * self.seen + 256))
        is_full = self.seen >= self.capacity
        self._steps[generator.integers(self.capacity) if is_full else self.seen] = step
        self.seen += 1

    def add_start(self, state: np.ndarray) -> None:
        self._starts[self.episodes % _MOST_STARTS] = state
        self.episodes += 1

    def arrays(self) -> dict[str, np.ndarray]:
        counts = np.array([self.seen, self.episodes, self.time_limit])
        return {"steps": self.steps, "starts": self.starts, "counts": counts}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.seen, self.episodes, self.time_limit = map(int, arrays["counts"])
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
