"""The estimator: a target's mean for a state and action, shrunk towards that of similar states.

How far is chosen by predicting each half of the steps from the other. Where a step has always gone
the same way, that is not at all, and the estimator is a table of plain means.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from lcs_agents.engine.rng import Rng
from lcs_agents.methods.planning.buffer import ReplayBuffer
from lcs_agents.methods.planning.steps import ROUNDING, Steps
from lcs_agents.methods.planning.trees import TREES, Forest, Shrinkage, estimate, grow_forest

SHRINKAGES = tuple(4.0**power for power in reversed(range(6)))
FULL = 1e100  # no number of steps overcomes it
FLAT = FULL, FULL
EVIDENCE = 2  # standard errors, from which on a difference is clear
SAVING = 4  # usual square errors, which plain means must save in all on steps that recur
WELL_PREDICTED = 0.1  # the share of a target's variance that the trees may leave


class Estimator(NamedTuple):
    """A `forest` lets it estimate untried actions. If it `is_plain`, it shrinks only those."""

    counts: np.ndarray
    forest: Forest | None = None
    shrinkage: Shrinkage = (0.0, 0.0)
    is_plain: bool = True

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        means = sums / self.counts.clip(1)
        if self.forest is None:
            return means
        shrunk = estimate(self.forest, self.counts, sums, self.shrinkage, range(TREES))
        return np.where(self.counts > 0, means, shrunk) if self.is_plain else shrunk

    @property
    def prior_visits(self) -> float:
        """As many as similar states count for."""
        return 0.0 if self.is_plain else self.shrinkage[1]


def estimators(
    buffer: ReplayBuffer, steps: Steps, continuations: np.ndarray, rng: Rng
) -> tuple[Estimator, Estimator]:
    """Of the reward, and of the discounted value of what follows."""
    table, used = Estimator(steps.counts), steps.shape[0]
    places = np.minimum(steps.following, buffer.states["twin"][steps.following])  # but for hunger
    # Where no step recurs, rules can still generalise over rewards, but only the trees can plan.
    rewards_are_exact = not steps.have_varied(steps.rewards)
    paths_are_exact = np.ptp(continuations) <= ROUNDING * abs(continuations[0]) or (
        steps.counts.max() > 1 and not steps.have_varied(steps.goes_on * (1 + places))
    )
    if rewards_are_exact and paths_are_exact:
        return table, table
    scaled = [(t - steps.mean(t)) / (t.std() or 1) for t in (steps.rewards, continuations)]
    sums = np.stack([steps.sums_by_half(targets) for targets in scaled], axis=-1)
    forest = grow_forest(buffer.situations[:used], buffer.length, steps.sums_by_half(1), sums, rng)

    of_rewards = _best(steps, forest, steps.rewards, rewards_are_exact, negligible=0)
    of_continuations = Estimator(steps.counts, forest, FLAT, is_plain=False)
    if steps.goes_on.any():
        # Where only the last step pays differently, what follows is all that there is to go on.
        on_the_way = steps.rewards[steps.goes_on > 0].var()
        of_continuations = _best(steps, forest, continuations, paths_are_exact, on_the_way)
    if of_rewards.is_plain and of_continuations.shrinkage == FLAT:
        of_rewards = table  # no plan needs a guess at them
    return of_rewards, table if of_continuations.is_plain else of_continuations


def _best(
    steps: Steps, forest: Forest, targets: np.ndarray, is_exact: bool, negligible: float
) -> Estimator:
    """Where knowing the action does not clearly lower the square error, and by less than
    `negligible`, the target cannot sway a choice, and one mean over all keeps the rules general."""
    counts, sums = steps.sums_by_half(1), steps.sums_by_half(targets)
    in_other_half = (1 - steps.halves) * steps.counts.size + steps.pairs

    @cache
    def errors(shrinkage: Shrinkage) -> np.ndarray:
        halves = [
            estimate(forest, counts[h], sums[h], shrinkage, range(h, TREES, 2)) for h in (0, 1)
        ]
        return (np.take(halves, in_other_half) - targets) ** 2

    def best_of(candidates: list[Shrinkage]) -> Shrinkage:
        return min(candidates, key=lambda shrinkage: steps.mean(errors(shrinkage)))

    best = FLAT
    if np.ptp(targets):
        best = best_of([(each, each) for each in SHRINKAGES])
        best = best_of([(each, best[1]) for each in SHRINKAGES])
        best = best_of([(best[0], each) for each in SHRINKAGES])
    if negligible:
        gains = errors(best_of([(each, FULL) for each in SHRINKAGES])) - errors(best)
        standard_error = math.sqrt(steps.variance(gains) / steps.weights.sum())
        best = best if steps.mean(gains) > min(negligible, EVIDENCE * standard_error) else FLAT

    error = steps.mean(errors(best))
    plain_errors = ((sums / counts.clip(1)).take(in_other_half) - targets) ** 2
    saved = steps.weights * (errors(best) - plain_errors) * (counts.take(in_other_half) > 0)
    is_plain = is_exact or saved.sum() > SAVING * error
    if is_plain and np.ptp(targets) and error > WELL_PREDICTED * steps.variance(targets):
        return Estimator(steps.counts)
    return Estimator(steps.counts, forest, best, is_plain)
