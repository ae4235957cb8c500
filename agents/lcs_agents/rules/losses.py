"""Estimates of the return that is lost by each action in each situation, against an agent's own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lcs_agents.engine.core import Engine
from lcs_agents.rules.inputs import distinct
from lcs_agents.rules.playing import Played

DISCOUNT = 0.95
_SWEEPS = 100
_LOYALTY = 0.01  # of the mean loss: among equally good actions, the agent's own is preferred


class Losses:
    """Over the different situations among some rows. Each table is (situation, action), and is
    weighted by how often the situation occurs."""

    def __init__(self, engine: Engine, bits: np.ndarray, masks: np.ndarray) -> None:
        first, self.numbers = distinct(np.hstack([bits, masks]))
        self.bits, self.masks = bits[first], masks[first]
        self.counts = np.bincount(self.numbers)
        memories = engine.blank_memories(len(first))
        self.choices, self.votes = engine.predict(self.bits, memories, masks=self.masks)

    @cached_property
    def by_disagreement(self) -> np.ndarray:
        return (
            self.counts[:, None] * (np.arange(self.masks.shape[1]) != self.choices[:, None]) * 1.0
        )

    def by_votes(self) -> np.ndarray:
        """This is right where votes predict payoffs."""
        return self._weighted(np.where(np.isfinite(self.votes), self.votes, np.nan))

    def by_outcomes(self, plays: Sequence[Played]) -> np.ndarray:
        """By what followed in `plays`, which the rows came from. It needs situations that recur."""
        terminated, rewards, actions = (
            np.concatenate([getattr(played, name) for played in plays])
            for name in ("terminated", "rewards", "actions")
        )
        is_last = np.concatenate([np.isin(range(len(p.actions)), p.ends) for p in plays])
        known = np.flatnonzero(terminated | ~is_last)
        pairs = (self.numbers * self.masks.shape[1] + actions)[known]
        following, goes_on = np.roll(self.numbers, -1)[known], DISCOUNT * ~terminated[known]
        tried, pairs = np.unique(pairs, return_inverse=True)
        payoffs, own = np.full(self.masks.shape, np.nan), (np.arange(len(self.bits)), self.choices)
        values, tries, rewards = np.zeros(len(self.bits)), np.bincount(pairs), rewards[known]
        for _ in range(_SWEEPS if len(known) else 0):
            means = np.bincount(pairs, rewards + goes_on * values[following]) / tries
            payoffs.flat[tried] = means
            values = np.nan_to_num(payoffs[own], nan=means.mean())
        return self._weighted(payoffs)

    def _weighted(self, payoffs: np.ndarray) -> np.ndarray:
        """An action whose payoff is unknown, or NaN, is taken to lose more than most."""
        own = payoffs[np.arange(len(payoffs)), self.choices]
        losses = np.maximum(own[:, None] - payoffs, 0)
        if not len(known := losses[self.masks & (losses > 0)]):
            return self.by_disagreement
        losses = np.nan_to_num(losses, nan=np.quantile(known, 0.9)) + _LOYALTY * known.mean()
        return losses * self.by_disagreement
