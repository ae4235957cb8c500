"""Taking out of a policy the rules, tests, terms and digits that do not earn their place."""

import math
from collections.abc import Iterator

import numpy as np

from lcs_agents.methods.control.evolution import Search
from lcs_agents.methods.control.policy import Policy, Units, normalised

_EPISODES = 45
_COARSE, _FINE = 0.2, 0.004  # rounding errors, for a row of length 1: too large, and harmless


class _Bargain:
    """A policy, and its score on fixed episodes, which it gives up only for enough in return."""

    def __init__(self, policy: Policy, search: Search) -> None:
        self.policy, self.model = policy, search.model
        self.trial = self.model.trial(search.sized(_EPISODES))
        self.score = self.model.returns(policy, self.trial).mean()

    def accepts(self, offer: Policy, loss: float) -> bool:
        score = self.model.returns(offer, self.trial).mean()
        if score < self.score - loss:
            return False
        self.policy, self.score = offer, score
        return True


def simplified(policy: Policy, search: Search) -> Policy:
    """From standard units to the env's, with few terms and few digits."""
    price = search.price(policy)
    lean = _pruned(policy, search, price)
    if lean.size < policy.size:
        free = lean.weights != 0
        free[:, -1] = True
        bargain = _Bargain(lean, search)
        bargain.accepts(search.tuned(lean, 0.1, free), 0)
        lean = _pruned(bargain.policy, search, price)
    return _rounded(normalised(lean), search, price)


def _pruned(policy: Policy, search: Search, price: float) -> Policy:
    bargain = _Bargain(policy, search)

    def accepts(simpler: Policy) -> bool:
        return bargain.accepts(simpler, price * (bargain.policy.size - simpler.size))

    while any(map(accepts, filter(search.always_acts, _shorter(bargain.policy)))):
        pass
    terms = np.abs(bargain.policy.weights[:, :-1])
    for term in np.argsort(terms, axis=None)[np.count_nonzero(terms == 0) :]:
        row, column = np.unravel_index(term, terms.shape)
        weights = bargain.policy.weights.copy()
        weights[row, column] = 0
        if weights[row, :-1].any() or not bargain.policy.is_test[row]:
            accepts(bargain.policy.with_weights(weights))
    return bargain.policy


def _shorter(policy: Policy) -> Iterator[Policy]:
    for rule, tests in reversed(list(enumerate(policy.tests))):
        if len(policy.tests) > 1:
            yield policy.without_rule(rule)
        if tests > 1:
            yield from (policy.without_test(rule, test) for test in range(tests))


def _rounded(policy: Policy, search: Search, price: float) -> Policy:
    """In the env's units. Each test's weightiest term gets the weight 1."""
    units, bargain = search.model.units, _Bargain(policy, search)
    weights = units.to_env(policy).weights
    for row in np.flatnonzero(policy.is_test).tolist():
        weights[row] /= abs(weights[row, np.abs(weights[row, :-1] * units.scale).argmax()]) or 1
    least = np.zeros(len(weights))
    least[~policy.is_test] = np.tile(units.action_scale, len(policy.tests))
    for row in range(len(weights)):
        length = max(float(np.linalg.norm(weights[row, :-1] * units.scale)), least[row]) or 1.0
        for offers in (_with_rounded_terms, _with_rounded_constant):
            for numbers, error in offers(weights[row].copy(), units, length):
                weights[row] = numbers
                offer = units.to_standard(policy.with_weights(weights))
                if error <= _FINE or (error <= _COARSE and bargain.accepts(offer, price)):
                    break
    return policy.with_weights(weights)


def _with_rounded_terms(
    row: np.ndarray, units: Units, length: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Ever finer, each with its error. The constant keeps the row's value at the centre."""
    for digits in range(17):
        slopes = np.array([float(f"{slope:.{digits}e}") for slope in row[:-1]])
        errors = row[:-1] - slopes
        error = float(np.linalg.norm(errors * units.scale)) / length
        yield np.append(slopes, row[-1] + errors @ units.centre), error


def _with_rounded_constant(
    row: np.ndarray, units: Units, length: float
) -> Iterator[tuple[np.ndarray, float]]:
    coarsest = -math.ceil(math.log10(length))
    constants = (round(float(row[-1]), places) for places in range(coarsest, coarsest + 17))
    for constant in dict.fromkeys([0.0, *constants]):
        yield np.append(row[:-1], constant), abs(constant - row[-1]) / length
