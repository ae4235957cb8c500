"""Steps that were logged elsewhere, as `learn_from` takes them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.envs import checked_reward


class LoggedSteps(NamedTuple):
    """A row for each step, with observations and actions in the agent's own form."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        """Whether each step begins an episode, as it does unless it goes on from the one before."""
        jumps = (self.observations[1:] != self.next_observations[:-1]).any(axis=1)
        return np.concatenate([[True], jumps | self.terminated[:-1]])

    def unshuffled(self) -> "LoggedSteps":
        """With each step after the one that led to it, if that mends most of the breaks."""
        waiting = defaultdict(list)
        for step, observation in enumerate(self.observations):
            waiting[observation.tobytes()].append(step)
        reached = {each.tobytes() for each in self.next_observations[~self.terminated]}
        order = []
        for first in sorted(waiting, key=reached.__contains__):
            while waiting[place := first]:
                while waiting[place]:
                    order.append(step := waiting[place].pop())
                    place = b"" if self.terminated[step] else self.next_observations[step].tobytes()
        chained = LoggedSteps(*(column[order] for column in self))
        return chained if 2 * chained.starts.sum() < self.starts.sum() else self


def logged_steps(
    read_observations: Callable[[Any], tuple[np.ndarray, bool]],
    read_action: Callable[[Any], Any],
    observations: Any,
    actions: Any,
    rewards: Any,
    next_observations: Any,
    terminated: Any,
) -> LoggedSteps:
    """Check all of a log before any of it is learned from.

    Args:
        read_observations: gives a row for each of a batch, and whether it was a batch.
        read_action: gives the agent's form of one of the env's actions, or raises a ValueError.
    """

    def batch(name: str, given: Any) -> np.ndarray:
        try:
            rows, is_batch = read_observations(given)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if not (is_batch and len(rows)):
            raise ValueError(f"{name} must hold a row for each step, and at least one")
        return rows

    def each(name: str, given: Any, read: Callable[[Any], Any]) -> np.ndarray:
        if not np.ndim(given):
            raise ValueError(f"{name} is {given!r:.80}; expected an entry for each step")
        values = []
        for step, value in enumerate(np.asarray(given)):
            try:
                values.append(read(value))
            except ValueError as error:
                raise ValueError(f"{name}[{step}]: {error}") from None
        return np.array(values)

    steps = LoggedSteps(
        batch("observations", observations),
        each("actions", actions, read_action),
        each("rewards", rewards, checked_reward),
        batch("next_observations", next_observations),
        each("terminated", terminated, _truth),
    )
    for name, column in steps._asdict().items():
        if len(column) != len(steps.observations):
            raise ValueError(
                f"{name} has {len(column)} entries and observations {len(steps.observations)}; "
                "each needs one for every step"
            )
    return steps


def _truth(value: Any) -> bool:
    if np.size(value) != 1 or np.ravel(value)[0] not in (0, 1):
        raise ValueError(f"{value!r:.80} is not True or False")
    return bool(np.ravel(value)[0])
