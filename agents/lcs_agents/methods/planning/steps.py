"""The stored steps as columns, and their sums by state and action."""

import math

import numpy as np

from lcs_agents.methods.planning.buffer import ReplayBuffer

ROUNDING = 1e-9  # values that differ by this share of their size are equal


class Steps:
    """The logged steps whose situations are still stored. A target has a value for each.

    Attributes:
        pairs, came_by: a table's place for each step's state and action, and for the step before.
        weights: how often each was taken.
    """

    def __init__(self, buffer: ReplayBuffer) -> None:
        log, serials = buffer.log[: buffer.counters["logged"][0]], buffer.states["serial"]
        latest = np.maximum(serials[log["state_id"]], serials[log["following"]])
        log = log[(latest <= log["serial"]) & (log["count"] > 0)]
        self.shape = int(buffer.counters["states"][0]), len(buffer.transitions)
        self.states, self.following = log["state_id"].astype(int), log["following"].astype(int)
        self.pairs, self.halves = self.states * self.shape[1] + log["action"], log["half"].copy()
        is_stored = serials[log["came_by"] // self.shape[1]] <= log["serial"]
        self.came_by = np.where(is_stored, log["came_by"].astype(int), -1)
        self.rewards, self.goes_on = log["reward"].copy(), 1.0 - log["ends"]
        self.weights = log["count"].copy()
        self.counts = self.sums(1)

    def sums(self, targets: np.ndarray | float) -> np.ndarray:
        sums = np.bincount(self.pairs, self.weights * targets, math.prod(self.shape))
        return sums.reshape(self.shape)

    def sums_by_half(self, targets: np.ndarray | float) -> np.ndarray:
        return np.stack([self.sums(targets * (self.halves == half)) for half in (0, 1)])

    def sums_before(self, targets: np.ndarray) -> np.ndarray:
        """Each step's target goes to the state and action that led to it."""
        sums = np.bincount(self.came_by + 1, self.weights * targets, math.prod(self.shape) + 1)
        return sums[1:].reshape(self.shape)

    def surprises(self, targets: np.ndarray) -> np.ndarray:
        """How far each target lies above the mean of its state and action."""
        return targets - (self.sums(targets) / self.counts.clip(1)).take(self.pairs)

    def have_varied(self, targets: np.ndarray) -> bool:
        return bool((abs(self.surprises(targets)) > ROUNDING * abs(targets)).any())

    def mean(self, targets: np.ndarray) -> float:
        return float((targets * self.weights).sum() / self.weights.sum())

    def variance(self, targets: np.ndarray) -> float:
        return self.mean((targets - self.mean(targets)) ** 2)
