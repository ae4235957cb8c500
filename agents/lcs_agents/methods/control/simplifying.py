"""Taking out of a policy the rules, tests, terms and digits that do not earn their place."""

import math
from collections.abc import Iterator

import numpy as np

from lcs_agents.encoding.round_numbers import roundest
from lcs_agents.methods.control.policy import Policy, normalised
from lcs_agents.methods.control.search import SPREADS, Search

_TOLERANCES = (0.2, 0.05, 0.01, 0.001)  # of rounding, for a row of length 1


class _Bargain:
    """A policy, and its score on fixed episodes, which it gives up only for enough in return."""

    def __init__(self, policy: Policy, search: Search) -> None:
        self.policy, self.model, self.trial = policy, search.model, search.duel()
        self.score = self.score_of(policy)

    def score_of(self, policy: Policy) -> float:
        return float(self.model.returns(policy, self.trial).mean())

    def accepts(self, offer: Policy, loss: float) -> bool:
        if (score := self.score_of(offer)) < self.score - loss:
            return False
        self.policy, self.score = offer, score
        return True


def simplified(policy: Policy, search: Search) -> Policy:
    """With few rules and terms, and within the limits of the settings."""
    lean = _pruned(policy, search)
    if lean.size == policy.size:
        return lean
    bargain = _Bargain(lean, search)
    bargain.accepts(retuned(lean, search), 0)
    return bargain.policy


def retuned(policy: Policy, search: Search) -> Policy:
    """With the terms that it has."""
    free = policy.weights != 0
    free[:, -1] = True
    return search.tuned(policy, search.generator.choice(SPREADS[:2]), free)


def _pruned(policy: Policy, search: Search) -> Policy:
    settings = search.settings
    while len(policy.tests) > settings.max_rules:
        shorter = [policy.without_rule(rule) for rule in range(len(policy.tests))]
        policy = search.fittest(list(filter(search.always_acts, shorter)) or shorter, search.duel())
    for row in np.flatnonzero(policy.is_test).tolist():
        while len(terms := np.flatnonzero(policy.weights[row, :-1])) > (
            settings.max_terms or math.inf
        ):
            policy = search.fittest(
                [policy.without_term(row, int(term)) for term in terms], search.duel()
            )
    bargain = _Bargain(policy, search)

    def accepts(simpler: Policy) -> bool:
        return bargain.accepts(simpler, search.price * (bargain.policy.size - simpler.size))

    while any(map(accepts, filter(search.always_acts, _shorter(bargain.policy)))):
        pass
    sizes = np.abs(bargain.policy.weights[:, :-1])
    for term in np.argsort(sizes, axis=None)[np.count_nonzero(sizes == 0) :]:
        row, column = map(int, np.unravel_index(term, sizes.shape))
        simpler = bargain.policy.without_term(row, column)
        if simpler.weights[row, :-1].any() or not simpler.is_test[row]:
            accepts(simpler)
    return bargain.policy


def _shorter(policy: Policy) -> Iterator[Policy]:
    for rule, tests in reversed(list(enumerate(policy.tests))):
        if len(policy.tests) > 1:
            yield policy.without_rule(rule)
        if tests > 1:
            yield from (policy.without_test(rule, test) for test in range(tests))


def rounded(policy: Policy, search: Search) -> Policy:
    """From standard units to the env's, with as few digits as lose no more than a term's price."""
    model, bargain = search.model, _Bargain(normalised(policy), search)
    exact = model.units.to_env(bargain.policy)
    for tolerance in _TOLERANCES:
        pairs = zip(exact.weights, exact.is_test, strict=True)
        rows = [_rounded_row(row, is_test, tolerance, search) for row, is_test in pairs]
        offer = exact.with_weights(np.reshape(rows, exact.weights.shape))
        if bargain.accepts(model.units.to_standard(offer), search.price):
            break
    return offer


def _rounded_row(row: np.ndarray, is_test: bool, tolerance: float, search: Search) -> np.ndarray:
    """A test's weightiest term gets the weight 1. The constant keeps the value at the centre."""
    units = search.model.units
    if is_test:
        row = row / (abs(row[np.abs(row[:-1] * units.scale).argmax()]) or 1)
    room = tolerance * (float(np.linalg.norm(row[:-1] * units.scale)) or abs(row[-1]))
    margins = np.minimum(room / units.scale, np.abs(row[:-1]) * math.sqrt(tolerance)) / 2
    slopes = np.array(
        [roundest(*ends) for ends in zip(row[:-1] - margins, row[:-1] + margins, strict=True)]
    )
    slopes[np.abs(row[:-1]) == 1] = row[:-1][np.abs(row[:-1]) == 1]
    constant = row[-1] + (row[:-1] - slopes) @ units.centre
    read = slopes != 0
    if is_test and search.model.setting.inputs["is_whole"][read].all() and not (slopes % 1).any():
        return np.append(slopes, math.ceil(constant) - 1 / 2)  # between two values that it can take
    return np.append(slopes, roundest(constant - room / 2, constant + room / 2))
