"""Fitted value iteration over the stored steps: the payoffs that rules must predict."""

import numpy as np

from lcs_agents.engine.bits import pack, words_for
from lcs_agents.engine.rng import Rng
from lcs_agents.methods.planning.buffer import ReplayBuffer
from lcs_agents.methods.planning.estimator import EVIDENCE, estimators
from lcs_agents.methods.planning.steps import ROUNDING, Steps
from lcs_agents.methods.planning.trees import TREES

OPTIMISM = 2  # standard errors, by which an action is hoped to be better than it seems
UNTRIED = 0.25  # of the range of payoffs, by which an unknown action is hoped to beat them all
SETTLED = 1e-5  # of a value; a smaller change ends the planning
NEAR_TIE = 5e-4  # of what is at stake in a state; actions this close are equally good
# A prediction may use up this share of the gap to the rival action: under half keeps the order.
GAP_SHARE = 0.4


class Plan:
    """Its tables are by state and action.

    Attributes:
        sources: the place of the state and action whose steps speak for each. Until it has seen
            otherwise, an animal assumes that an action does the same hungry as sated.
        known: whether an action has a payoff.
        payoffs, slacks, errors: once it is settled.
    """

    def __init__(self, buffer: ReplayBuffer, steps: Steps, gamma: float, rng: Rng) -> None:
        self.buffer, self.steps, self.gamma = buffer, steps, gamma
        used, counts = steps.shape[0], steps.counts
        self.transitions = buffer.transitions[:, :used].T
        self.values, twins = buffer.states["value"][:used], buffer.states["twin"][:used]
        own = np.arange(counts.size).reshape(counts.shape)
        self.sources = np.where((counts == 0) & (counts[twins] > 0), own[twins], own)
        self.visits, self.allowed = counts.take(self.sources), self.transitions["forbidden"] == 0

        continuations = self.continuations(self.values)
        of_rewards, self.estimator = estimators(buffer, steps, continuations, rng)
        self.rewards = of_rewards(steps.sums(steps.rewards))
        reaches_untried = of_rewards.forest is not None and self.estimator.forest is not None
        self.known = ((self.visits > 0) | reaches_untried) & self.allowed

        payoffs = np.where(
            counts > 0, self.rewards + self.estimator(steps.sums(continuations)), -np.inf
        )
        is_best = (payoffs == payoffs.max(axis=1, keepdims=True)).take(steps.pairs)
        surprises = steps.surprises(steps.rewards + continuations) * is_best
        self._is_best = is_best if steps.have_varied(steps.rewards + continuations) else None
        self._chance = EVIDENCE * np.sqrt(steps.sums_before(surprises**2))

    def continuations(self, values: np.ndarray) -> np.ndarray:
        return self.gamma * self.steps.goes_on * values[self.steps.following]

    def settle(self, sweeps: int, tolerance: float) -> None:
        """Each payoff gets as much slack as leaves the best action ahead of the others."""
        payoffs, self.values[:] = self._iterated(self.known, sweeps, untried=0.0)
        best = self.values[:, None]
        stake = np.minimum(abs(best), best - best.min())  # no payoff elsewhere blurs a choice here
        is_worse = self.known & (payoffs < best - NEAR_TIE * stake - ROUNDING * abs(best))
        second = payoffs.max(axis=1, where=is_worse, initial=-np.inf, keepdims=True)
        gaps, span = best - np.minimum(payoffs, second), np.ptp(payoffs[self.known])
        self.payoffs, self.errors = payoffs, self._errors(payoffs)
        self.slacks = np.minimum(GAP_SHARE * gaps, tolerance * span) + ROUNDING * abs(payoffs)

    def store_hopes(self, sweeps: int) -> None:
        """The most that each payoff may be, counting on unknown actions that lie ahead."""
        counters, seen = (
            self.buffer.counters[0],
            np.append(self.payoffs[self.known], self.steps.rewards),
        )
        untried = seen.max() + UNTRIED * (np.ptp(seen) or abs(seen[0]) or 1)
        counters["untried_hope"], counters["prior_visits"] = untried, self.estimator.prior_visits
        is_open = (self.allowed & ~self.known).any()
        hopes = self._iterated(self.allowed, sweeps, untried)[0] if is_open else self.payoffs
        self.transitions["hope"] = hopes + OPTIMISM * self.errors * self.known
        self.transitions["visits"] = self.steps.counts

    def store_payoffs(self) -> None:
        self.transitions["payoff"], self.transitions["slack"] = self.payoffs, self.slacks
        known = self.buffer.slices[2 * self.buffer.length :, : words_for(len(self.known))]
        known[:] = pack(self.known.T)

    def _errors(self, payoffs: np.ndarray) -> np.ndarray:
        """Few visits say little about their own spread, so the usual one counts as a visit."""
        steps = self.steps
        squares = (steps.rewards + self.continuations(self.values) - payoffs.take(steps.pairs)) ** 2
        spreads = (steps.sums(squares) + steps.mean(squares)) / (steps.counts + 1)
        visits = (steps.counts + self.estimator.prior_visits).clip(1)
        return np.sqrt(spreads / visits).take(self.sources)

    def _iterated(
        self, usable: np.ndarray, sweeps: int, untried: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Payoffs and values. A state without a usable action is taken to be the worst."""
        values, has_action = self.values, usable.any(axis=1)
        for _ in range(sweeps if self.estimator.is_plain else max(2 * sweeps // TREES, TREES)):
            payoffs = (self.rewards + self.estimator(self._sums_ahead(values))).take(self.sources)
            payoffs = np.where(self.known, payoffs, untried)
            before, values = values, payoffs.max(axis=1, where=usable, initial=-np.inf)
            values[~has_action] = values[has_action].min()
            if (abs(values - before) <= SETTLED * abs(values)).all():
                break
        return payoffs, values

    def _sums_ahead(self, values: np.ndarray) -> np.ndarray:
        """Of the continuations, with a look one step further.

        Where two places look alike, a step back seems as good as a step on. It shows in what comes
        next: the best action then does clearly worse than usual. Doing better is not counted,
        since an action that changes nothing would get the credit for where it was taken.
        """
        steps, continuations = self.steps, self.continuations(values)
        if self._is_best is None:
            return steps.sums(continuations)
        surprises = steps.surprises(steps.rewards + continuations) * self._is_best
        return steps.sums(continuations) + self.gamma * (
            steps.sums_before(surprises) + self._chance
        ).clip(max=0)
