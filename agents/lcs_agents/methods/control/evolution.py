"""Evolving whole lists of rules on the model, in standard units."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from lcs_agents.methods.control.model import ACCOUNTS, Model
from lcs_agents.methods.control.policy import Policy, normalised
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.rules import COMPUTED

MOST_TESTS = 2
_CANDIDATES, _PARENTS = 24, 6
_GENERATIONS, _TUNING_EPISODES, _DUEL_EPISODES = 20, 3, 60
_TRIED_EPISODES = 30
_MOST_TURNS = 12  # steps beyond those go into longer trials
_EVIDENT_LOSS = 0.05  # as a share of the lead


class Search:
    """For policies that choose among `choices` actions, or that compute `outputs` amounts."""

    def __init__(self, model: Model, choices: int, outputs: int, settings: ControlSettings) -> None:
        self.model, self.generator, self.settings = model, model.generator, settings
        self.choices, self.outputs = choices, outputs

    def on(self, model: Model) -> "Search":
        return Search(model, self.choices, self.outputs, self.settings)

    def sized(self, usual: int) -> int:
        """Less than the usual effort also shortens each part of the search."""
        return math.ceil(usual * min(1, self.settings.effort) ** 0.5)

    def price(self, policy: Policy) -> float:
        """The return that a term must earn."""
        return self.settings.term_price * self.lead(policy)

    def lead(self, policy: Policy) -> float:
        """Over random policies. It is the scale on which returns are large or small."""
        model, blank = self.model, self._blank()
        chance = model.returns(blank, model.trial(3), self._fillings(blank, self.sized(24))).mean()
        own = model.returns(policy, model.trial(self.sized(15))).mean()
        return abs(own - chance)

    def improved(self, best: Policy, tried: list[Policy], steps: float) -> Policy:
        """Challenge `best` with offspring and with strangers, for that many imagined steps.

        The first parent is the best of those that were `tried` in the env, if there are any.
        """
        model, price, rival, before = self.model, self.price(best), best, self.model.imagined
        episodes = len(model.returns(best, model.trial(6)))
        tuning = (
            _GENERATIONS * _CANDIDATES * _TUNING_EPISODES * (model.imagined - before) / episodes
        )
        model.repeats = max(1, steps / (_MOST_TURNS * tuning))
        for turn, kind in enumerate(cycle(("tuned", "stranger", "grown", "second chance"))):
            if turn >= 3 and model.imagined >= steps:
                break
            if kind == "tuned":
                parent = self._fittest(tried, _TRIED_EPISODES) if tried and not turn else best
                challenger = self.tuned(parent, self.generator.choice([0.1, 0.3]))
            elif kind == "stranger":
                challenger = self.stranger()
            elif kind == "grown":
                challenger = self.tuned(self._best_of([self._grown(best) for _ in range(16)]), 0.2)
            else:
                challenger = self.tuned(rival, 0.25)
            trial = model.trial(self.sized(_DUEL_EPISODES))
            lead = model.returns(challenger, trial) - model.returns(best, trial)
            longer = len(challenger.weights) - len(best.weights)
            doubt = (longer > 0) * lead.std() / len(lead) ** 0.5
            # A lead in only one account is more likely a flaw of that account.
            gain = min(lead.mean(), np.median(lead.reshape(ACCOUNTS, -1).mean(axis=1)))
            if gain > 3 * price * longer + doubt or not self.always_acts(best):
                best, challenger = challenger, best
            if kind == "stranger":
                rival = challenger
        return best

    def always_acts(self, policy: Policy) -> bool:
        """If not, it would lean on the first allowed action, which no rule shows."""
        return not self.choices or bool(self.model.defaults[policy.actions[-1]])

    def stranger(self) -> Policy:
        """A good policy that owes nothing to earlier ones."""
        return self.tuned(self._best_of([self._blank() for _ in range(4)]), 0.5)

    def variations(self, policy: Policy, spreads: Sequence[float]) -> list[Policy]:
        noises = self.generator.normal(size=(len(spreads), *policy.weights.shape))
        pairs = zip(spreads, noises, strict=True)
        return [policy.with_weights(policy.weights + spread * noise) for spread, noise in pairs]

    def departures(self, policy: Policy) -> list[Policy]:
        """With a first rule that acts against habit as often as it can without an evident loss.

        The model cannot tell what an action is good for where it has seldom been tried.
        """
        if len(policy.tests) >= self.settings.max_rules:
            return []
        model, trial, found = self.model, self.model.trial(6), []
        least = model.returns(policy, trial).mean() - _EVIDENT_LOSS * self.lead(policy)
        rows = self.generator.integers(len(model.states), size=500)
        for action in self.generator.permutation(self.choices)[:4].tolist():
            blank = policy.with_rule(0, 1, action)
            weights = self._fillings(blank, self.sized(48))
            matches = model.states[rows] @ weights[:, 0, :-1].T + weights[:, 0, -1] > 0
            novelty = (1 - model.actions[rows, action]) @ matches
            novelty *= model.returns(blank, trial, weights).mean(axis=1) >= least
            if novelty.any():
                found.append(blank.with_weights(weights[novelty.argmax()]))
        return found

    def tuned(self, policy: Policy, spread: float, free: np.ndarray | None = None) -> Policy:
        """An evolution strategy on the `free` weights, which adapts their covariance."""
        policy, generator = normalised(policy), self.generator
        if free is None:
            free = np.ones(policy.weights.shape, bool)
        mean = policy.weights[free]
        if not len(mean):
            return policy
        sizes = np.maximum(1, np.linalg.norm(policy.weights[:, :-1], axis=1, keepdims=True))
        covariance = np.diag(np.broadcast_to(spread * sizes, free.shape)[free] ** 2)
        shares = np.log(_PARENTS + 0.5) - np.log(np.arange(1, _PARENTS + 1))
        shares, rate = shares / shares.sum(), min(0.2, 3 / len(mean))
        weights = np.repeat(policy.weights[None], _CANDIDATES, axis=0)
        for _generation in range(self.sized(_GENERATIONS)):
            draws = generator.normal(size=(_CANDIDATES // 2, len(mean)))
            moves = np.concatenate([draws, -draws]) @ np.linalg.cholesky(covariance).T
            weights[:, free] = mean + moves
            scores = self.model.returns(policy, self.model.trial(_TUNING_EPISODES), weights).mean(
                axis=1
            )
            if not np.ptp(scores):
                break
            parents = moves[np.lexsort((generator.random(_CANDIDATES), -scores))[:_PARENTS]]
            mean = mean + shares @ parents
            covariance = 0.95 * ((1 - rate) * covariance + rate * (parents.T * shares) @ parents)
        weights[0, free] = mean
        return normalised(policy.with_weights(weights[0]))

    def _blank(self) -> Policy:
        """A few rules, with different actions as far as there are any. Its rows are NaN."""
        generator = self.generator
        if self.choices:
            rules = max(2, min(self.choices, 4) + generator.choice([-1, 0, 0, 1]))
            order = generator.permutation(self.choices)
            order = np.roll(order, -self.model.defaults[order].argmax())
            actions = np.resize(order, rules).tolist()
        else:
            actions = [COMPUTED] * generator.choice([1, 2, 2])
        rules = min(len(actions), self.settings.max_rules)
        weights = np.full((rules * (1 + self.outputs) - 1, self.model.states.shape[1] + 1), np.nan)
        return Policy(
            weights, (1,) * (rules - 1) + (0,), tuple(actions[:rules][::-1]), self.outputs
        )

    def _grown(self, policy: Policy) -> Policy:
        """With one more test or rule, whose rows are NaN."""
        rule = int(self.generator.integers(len(policy.tests)))
        if 0 < policy.tests[rule] < MOST_TESTS and self.generator.random() < 0.3:
            return policy.with_test(rule)
        if len(policy.tests) >= self.settings.max_rules:
            return self._blank()
        action = int(self.generator.integers(self.choices)) if self.choices else COMPUTED
        return policy.with_rule(rule, int(self.generator.choice([1, 1, MOST_TESTS])), action)

    def _best_of(self, blanks: list[Policy]) -> Policy:
        """One of them, with the best of many random rows in place of its NaNs."""
        model, trial, policies, scores = self.model, self.model.trial(3), list[Policy](), []
        for blank in blanks:
            weights = self._fillings(blank, self.sized(128 // len(blanks)))
            policies += map(blank.with_weights, weights)
            scores += model.returns(blank, trial, weights).mean(axis=1).tolist()
        return self._fittest([policies[i] for i in np.argsort(scores)[-self.sized(12) :]], 12)

    def _fittest(self, policies: list[Policy], episodes: int) -> Policy:
        trial = self.model.trial(self.sized(episodes))
        return max(policies, key=lambda policy: self.model.returns(policy, trial).mean())

    def _fillings(self, blank: Policy, number: int) -> np.ndarray:
        """Each new row has a few terms, and is 0 halfway between two known states."""
        generator, states = self.generator, self.model.states
        is_new = np.isnan(blank.weights[:, 0])
        shape = (number, np.count_nonzero(is_new), states.shape[1])
        terms = generator.integers(1, 1 + min(shape[2], 6 if is_new.all() else 2), (*shape[:2], 1))
        rows = generator.normal(size=shape) * (generator.random(shape).argsort() < terms)
        rows /= np.linalg.norm(rows, axis=2, keepdims=True)
        rows *= np.where(blank.is_test[is_new], 1, np.exp(generator.uniform(-1, 2, shape[:2])))[
            ..., None
        ]
        pairs = states[generator.integers(len(states), size=(2, *shape[:2]))]
        constants = -(rows * pairs.mean(axis=0)).sum(axis=2)
        weights = np.repeat(blank.weights[None], number, axis=0)
        weights[:, is_new] = np.concatenate([rows, constants[..., None]], axis=2)
        return weights
