"""Taking out of a policy the rules, tests, terms and digits that do not earn their place."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lcs_agents.encoding.round_numbers import roundest
from lcs_agents.fitting.table import Table, Units, normalised

_TOLERANCES = (0.2, 0.05, 0.01, 0.001)  # of rounding, for a row of length 1


class Judge:
    """It scores tables in standard `units`, as by imagined episodes or by likeness to a teacher.

    Attributes:
        price: the score that a term must earn.
        covariance: of the inputs.
    """

    price: float
    max_rules: int
    max_terms: int | None
    units: Units
    covariance: np.ndarray

    def scorer(self) -> Callable[[Table], float]:
        """One that gives every table the same luck."""
        raise NotImplementedError

    def retuned(self, table: Table) -> Table:
        """With the terms that it has."""
        raise NotImplementedError

    def mended(self, table: Table) -> Table:
        """After it has lost a part: retuned a little, where that is cheap."""
        return table

    def always_acts(self, table: Table) -> bool:
        """If not, it would lean on the first allowed action, which no rule shows."""
        return True


class _Bargain:
    """A table and its score, which it gives up only for enough in return."""

    def __init__(self, table: Table, judge: Judge) -> None:
        self.table, self.score_of = table, judge.scorer()
        self.score = self.score_of(table)

    def accepts(self, offer: Table, loss: float) -> bool:
        if (score := self.score_of(offer)) < self.score - loss:
            return False
        self.table, self.score = offer, score
        return True


def simplified(table: Table, judge: Judge) -> Table:
    """With few rules and terms, and within the judge's limits."""
    lean = _pruned(within_limits(table, judge), judge)
    if lean.size == table.size:
        return lean
    bargain = _Bargain(lean, judge)
    bargain.accepts(judge.retuned(lean), 0)
    return bargain.table


def within_limits(table: Table, judge: Judge) -> Table:
    def fittest(tables: list[Table]) -> Table:
        score_of = judge.scorer()
        return judge.mended(max(tables, key=lambda each: score_of(each) - judge.price * each.size))

    while len(table.tests) > judge.max_rules:
        shorter = [table.without_rule(rule) for rule in range(len(table.tests))]
        table = fittest(list(filter(judge.always_acts, shorter)) or shorter)
    for row in np.flatnonzero(table.is_test).tolist():
        while len(terms := np.flatnonzero(table.weights[row, :-1])) > (judge.max_terms or math.inf):
            table = fittest([table.without_term(row, int(term)) for term in terms])
    return table


def _pruned(table: Table, judge: Judge) -> Table:
    bargain = _Bargain(table, judge)

    def accepts(simpler: Table) -> bool:
        return bargain.accepts(simpler, judge.price * (bargain.table.size - simpler.size))

    def accepts_mended(simpler: Table) -> bool:
        return accepts(judge.mended(simpler))

    while any(map(accepts_mended, filter(judge.always_acts, _shorter(bargain.table)))):
        pass
    sizes = np.abs(normalised(bargain.table).weights[:, :-1])
    for term in np.argsort(sizes, axis=None)[np.count_nonzero(sizes == 0) :]:
        row, column = map(int, np.unravel_index(term, sizes.shape))
        simpler = bargain.table.without_term(row, column)
        is_a_rule_still = simpler.weights[row, :-1].any() or not simpler.is_test[row]
        if is_a_rule_still and not accepts(_made_up_for(bargain.table, row, column, judge)):
            accepts_mended(simpler)
    return bargain.table


def _made_up_for(table: Table, row: int, column: int, judge: Judge) -> Table:
    """Without that term, whose part the row's other terms play as well as they can."""
    simpler = table.without_term(row, column)
    others = np.flatnonzero(simpler.weights[row, :-1])
    known = judge.covariance[others]
    shares = np.linalg.lstsq(known[:, others], known[:, column], _TOLERANCES[-1])[0]
    simpler.weights[row, others] += table.weights[row, column] * shares
    return simpler


def _shorter(table: Table) -> Iterator[Table]:
    for rule, tests in reversed(list(enumerate(table.tests))):
        if len(table.tests) > 1:
            yield table.without_rule(rule)
        if tests > 1:
            yield from (table.without_test(rule, test) for test in range(tests))


def rounded(table: Table, judge: Judge) -> Table:
    """From standard units to the env's, with as few digits as lose no more than a term's price."""
    units, bargain = judge.units, _Bargain(normalised(table), judge)
    exact = units.to_env(bargain.table)
    for tolerance in _TOLERANCES:
        pairs = zip(exact.weights, exact.is_test, strict=True)
        rows = [_rounded_row(row, is_test, tolerance, units) for row, is_test in pairs]
        offer = exact.with_weights(np.reshape(rows, exact.weights.shape))
        if bargain.accepts(units.to_standard(offer), judge.price):
            break
    return offer


def _rounded_row(row: np.ndarray, is_test: bool, tolerance: float, units: Units) -> np.ndarray:
    """A test's weightiest term gets the weight 1. The constant keeps the value at the centre."""
    if is_test:
        row = row / (abs(row[np.abs(row[:-1] * units.scale).argmax()]) or 1)
    room = tolerance * (float(np.linalg.norm(row[:-1] * units.scale)) or abs(row[-1]))
    margins = np.minimum(room / units.scale, np.abs(row[:-1]) * math.sqrt(tolerance)) / 2
    slopes = np.array(
        [roundest(*ends) for ends in zip(row[:-1] - margins, row[:-1] + margins, strict=True)]
    )
    slopes[np.abs(row[:-1]) == 1] = row[:-1][np.abs(row[:-1]) == 1]
    constant = row[-1] + (row[:-1] - slopes) @ units.centre
    if is_test and units.is_whole[slopes != 0].all() and not (slopes % 1).any():
        return np.append(slopes, math.ceil(constant) - 1 / 2)  # between two values that it can take
    return np.append(slopes, roundest(constant - room / 2, constant + room / 2))
