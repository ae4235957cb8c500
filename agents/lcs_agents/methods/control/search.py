"""Searching for a better list of rules on the model, in standard units."""

import math
from collections.abc import Callable
from itertools import cycle, islice

import numpy as np

from lcs_agents.fitting.evolution import Strategy, evolve
from lcs_agents.fitting.simplifying import Judge
from lcs_agents.fitting.table import Table, normalised
from lcs_agents.methods.control.model import Model, Trial
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.rules import COMPUTED

_CANDIDATES, _PARENTS, _GENERATIONS = 24, 6, 20
_STRATEGY = Strategy(_CANDIDATES, _PARENTS, narrowing=0.9)
_TURNS = 8  # that a round should have; what is left of its steps goes into longer trials
_RESTARTS = 4  # shapes that are tried for each restart or added rule
_SPREADS = (0.03, 0.1, 0.3)
_DUEL = 24  # times as many episodes as a candidate gets in tuning


class Search(Judge):
    """It may imagine about that many `steps`."""

    def __init__(
        self, model: Model, settings: ControlSettings, steps: float, generator: np.random.Generator
    ) -> None:
        self.model, self.steps, self.generator = model, steps, generator
        self.settings, actions = settings, model.frame.guards.actions
        self.choices, self.outputs = actions.count, 0 if actions.count else len(actions.names)
        self.generations = math.ceil(_GENERATIONS * math.sqrt(min(1, settings.effort)))
        self.price, self.max_rules, self.max_terms = 0.0, settings.max_rules, settings.max_terms
        self.units, inputs = model.units, model.data.inputs[model.data.sample]
        self.covariance = inputs.T @ inputs / len(inputs)

    def trial(self, times: float = 1) -> Trial:
        """With that many times the episodes that a candidate gets in tuning."""
        episodes = self.steps / (_TURNS * self.generations * _CANDIDATES * self.model.length)
        return self.model.trial(times * min(max(episodes, 1), _CANDIDATES * _DUEL), self.generator)

    def duel(self, times: float = 1) -> Trial:
        return self.trial(times * _DUEL)

    def scorer(self) -> Callable[[Table], float]:
        trial = self.duel()
        return lambda policy: float(self.model.returns(policy, trial).mean())

    def retuned(self, table: Table) -> Table:
        free = table.weights != 0
        free[:, -1] = True
        return self.tuned(table, self.generator.choice(_SPREADS[:2]), free)

    def fittest(self, policies: list[Table], trial: Trial) -> Table:
        return max(
            policies, key=lambda p: self.model.returns(p, trial).mean() - self.price * p.size
        )

    def improved(self, best: Table) -> Table:
        """Candidates are tuned copies of the best, restarts, and copies with one more rule."""
        model, before, turns = self.model, self.model.imagined, self._turns()
        for number, turn in enumerate(cycle(turns)):
            if number >= len(turns) and model.imagined - before >= self.steps:
                break
            candidate, trial = turn(best), self.duel()
            gains = model.returns(candidate, trial) - model.returns(best, trial)
            longer = candidate.size - best.size
            error = (longer > 0) * gains.std() / math.sqrt(gains.size)
            if gains.mean() > self.price * longer + error or not self.always_acts(best):
                best = candidate
        return best

    def always_acts(self, table: Table) -> bool:
        return not self.choices or bool(self.model.defaults[table.actions[-1]])

    def restart(self, most_terms: int | None = None) -> Table:
        """A good policy that owes nothing to earlier ones."""
        most_terms = most_terms or self.max_terms
        start = self._best_of([self._blank() for _ in range(_RESTARTS)], most_terms)
        return self.tuned(start, _SPREADS[-1], self._free(start, most_terms))

    def tuned(self, policy: Table, spread: float, free: np.ndarray | None = None) -> Table:
        policy = normalised(policy)
        free = self._free(policy, self.max_terms) if free is None else free
        sizes = np.maximum(self._least(policy), np.linalg.norm(policy.weights[:, :-1], axis=1))
        covariance = np.diag(np.broadcast_to(spread * sizes[:, None], free.shape)[free] ** 2)

        def scores_of(weights: np.ndarray) -> np.ndarray:
            return self.model.returns(policy, self.trial(), weights).mean(axis=1)

        means = evolve(policy, free, covariance, scores_of, _STRATEGY, self.generator)
        return normalised([policy, *islice(means, self.generations)][-1])

    def _turns(self) -> list[Callable[[Table], Table]]:
        def extended(best: Table) -> Table:
            start = self._best_of([self._grown(best) for _ in range(_RESTARTS)])
            return self.tuned(start, _SPREADS[1])

        return [
            lambda best: self.tuned(best, self.generator.choice(_SPREADS)),
            lambda best: self.restart(),
            extended,
            lambda best: self.restart(most_terms=1),  # plain thresholds
        ]

    def _least(self, policy: Table) -> np.ndarray:
        """The least size of each row: for an amount, how much it has varied without an ending."""
        sizes = np.ones(len(policy.weights))
        sizes[~policy.is_test] = np.resize(
            self.model.data.action_spreads, len(policy.tests) * self.outputs
        )
        return sizes

    def _free(self, policy: Table, most_terms: int | None) -> np.ndarray:
        """With a limit on terms, a test keeps the inputs that it has."""
        free = (policy.weights != 0) | ~policy.is_test[:, None] | (most_terms is None)
        free[:, -1] = True
        return free

    def _blank(self) -> Table:
        """A few rules, with different actions as far as there are any. Its rows are NaN."""
        generator = self.generator
        if self.choices:
            rules = max(2, min(self.choices, _RESTARTS) + generator.choice([-1, 0, 0, 1]))
            order = generator.permutation(self.choices)
            order = np.roll(order, -self.model.defaults[order].argmax())
            actions = np.resize(order, rules).tolist()
        else:
            actions = [COMPUTED] * generator.choice([1, 2])
        rules = min(len(actions), self.max_rules)
        weights = np.full(
            (rules * (1 + self.outputs) - 1, self.model.data.inputs.shape[1] + 1), np.nan
        )
        tests = (1,) * (rules - 1) + (0,)
        return Table(weights, tests, tuple(actions[:rules][::-1]), self.outputs)

    def _grown(self, policy: Table) -> Table:
        """With one more test or rule. The new tests are NaN."""
        rule = int(self.generator.integers(len(policy.tests)))
        if policy.tests[rule] == 1 and not self.generator.integers(_RESTARTS):
            return policy.with_test(rule)
        if len(policy.tests) >= self.max_rules:
            return self._blank()
        action = int(self.generator.integers(self.choices)) if self.choices else COMPUTED
        return policy.with_rule(rule, int(self.generator.choice([1, 1, 2])), action)

    def _best_of(self, blanks: list[Table], most_terms: int | None = None) -> Table:
        """One of them, with the best of many random rows in place of its NaNs."""
        trial, policies, scores = self.trial(), list[Table](), []
        for blank in blanks:
            weights = self._random_weights(blank, most_terms or self.max_terms)
            policies += map(blank.with_weights, weights)
            scores += self.model.returns(blank, trial, weights).mean(axis=1).tolist()
        return self.fittest(
            [policies[i] for i in np.argsort(scores)[-_PARENTS:]], self.trial(_PARENTS)
        )

    def _random_weights(self, blank: Table, most_terms: int | None) -> np.ndarray:
        """Each new row has a few terms, and is 0 halfway between two known states."""
        generator, states = self.generator, self.model.data.inputs
        is_new = np.isnan(blank.weights[:, 0])
        is_test, shape = blank.is_test[is_new], (2 * self.generations, np.count_nonzero(is_new))
        usual = min(states.shape[1], _PARENTS if is_new.all() else 2)
        terms = generator.integers(
            1, 1 + np.where(is_test, min(usual, most_terms or usual), usual), shape
        )
        rows = generator.normal(size=(*shape, states.shape[1]))
        rows *= generator.random(rows.shape).argsort() < terms[..., None]
        rows /= np.linalg.norm(rows, axis=2, keepdims=True)
        rows *= np.where(
            is_test, 1, self._least(blank)[is_new] * np.exp(generator.uniform(-1, 2, shape))
        )[..., None]
        between = states[generator.integers(len(states), size=(2, *shape))].mean(axis=0)
        weights = np.repeat(blank.weights[None], shape[0], axis=0)
        weights[:, is_new] = np.concatenate([rows, -(rows * between).sum(2, keepdims=True)], axis=2)
        return weights
