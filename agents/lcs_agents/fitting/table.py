"""A short list of rules as a table of weights, in which form it is searched for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.short.rules import Condition, Rules, ShortRule, Source, Sum

_NEAR = 1e-6  # how far beyond a threshold, for its size, a value counts as equal to it


@dataclass(frozen=True, eq=False)
class Table:
    """Each rule owns some rows of `weights`: its tests, and then its outputs if it computes any.

    Attributes:
        weights: a row has a weight for each input and then a constant. A test holds above 0.
        tests: how many each rule has. The last rule has none.
        actions: each rule's choice, or `COMPUTED`.
        outputs: the length of a computed action, or 0.
    """

    weights: np.ndarray
    tests: tuple[int, ...]
    actions: tuple[int, ...]
    outputs: int

    @cached_property
    def layout(self) -> np.ndarray:
        """For each rule its first row, the row after its tests, and its action."""
        sizes = np.array(self.tests) + self.outputs
        first = sizes.cumsum() - sizes
        return np.stack([first, first + self.tests, self.actions], axis=1)

    @cached_property
    def is_test(self) -> np.ndarray:
        kinds = [row < tests for tests in self.tests for row in range(tests + self.outputs)]
        return np.array(kinds, bool)

    @property
    def size(self) -> int:
        """What there is to read: the terms, and a constant for each row."""
        return int(np.count_nonzero(self.weights[:, :-1])) + len(self.weights)

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, weights=weights)

    def with_rule(self, place: int, tests: int, action: int) -> Self:
        """With a new rule before the one at `place`, whose amounts it has. Its tests are NaN."""
        first, after_tests, _ = self.layout[place]
        new = np.full((tests, self.weights.shape[1]), np.nan)
        rows = np.vstack([new, self.weights[after_tests : after_tests + self.outputs]])
        return replace(
            self,
            weights=np.insert(self.weights, first, rows, axis=0),
            tests=(*self.tests[:place], tests, *self.tests[place:]),
            actions=(*self.actions[:place], action, *self.actions[place:]),
        )

    def with_test(self, rule: int) -> Self:
        """With a further test in that rule. Its row is NaN."""
        weights = np.insert(self.weights, self.layout[rule, 1], np.nan, axis=0)
        return replace(self, weights=weights, tests=self._tests_changed(rule, 1))

    def without_term(self, row: int, column: int) -> Self:
        weights = self.weights.copy()
        weights[row, column] = 0
        return self.with_weights(weights)

    def without_test(self, rule: int, test: int) -> Self:
        weights = np.delete(self.weights, self.layout[rule, 0] + test, axis=0)
        return replace(self, weights=weights, tests=self._tests_changed(rule, -1))

    def without_rule(self, rule: int) -> Self:
        """If it is the last, the one before it loses its tests."""
        first, after_tests, _ = self.layout[rule]
        shorter = replace(
            self,
            weights=np.delete(self.weights, range(first, after_tests + self.outputs), axis=0),
            tests=self.tests[:rule] + self.tests[rule + 1 :],
            actions=self.actions[:rule] + self.actions[rule + 1 :],
        )
        while shorter.tests[-1]:
            shorter = shorter.without_test(len(shorter.tests) - 1, 0)
        return shorter

    def _tests_changed(self, rule: int, by: int) -> tuple[int, ...]:
        return tuple(count + by * (each == rule) for each, count in enumerate(self.tests))


@dataclass(frozen=True, eq=False)
class Units:
    """Standard units: inputs of mean 0 and variance 1, and actions from -1 to 1."""

    centre: np.ndarray
    scale: np.ndarray
    action_centre: np.ndarray
    action_scale: np.ndarray
    is_whole: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray, actions: AnyActions) -> Self:
        box = (actions.centre, actions.scale) if isinstance(actions, Amounts) else np.ones((2, 0))
        return cls(
            states.mean(axis=0), scales(states), box[0], box[1], (states % 1 == 0).all(axis=0)
        )

    def standard(self, states: np.ndarray) -> np.ndarray:
        return (states - self.centre) / self.scale

    def to_standard(self, table: Table) -> Table:
        weights, computes = table.weights.copy(), ~table.is_test
        weights[:, -1] += weights[:, :-1] @ self.centre
        weights[:, :-1] *= self.scale
        weights[computes, -1] -= np.tile(self.action_centre, len(table.tests))
        weights[computes] /= np.tile(self.action_scale, len(table.tests))[:, None]
        return normalised(table.with_weights(weights))

    def to_env(self, table: Table) -> Table:
        weights, computes = table.weights.copy(), ~table.is_test
        weights[computes] *= np.tile(self.action_scale, len(table.tests))[:, None]
        weights[computes, -1] += np.tile(self.action_centre, len(table.tests))
        weights[:, :-1] /= self.scale
        weights[:, -1] -= weights[:, :-1] @ self.centre
        return table.with_weights(weights)


def scales(values: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


def normalised(table: Table) -> Table:
    """The same policy, with each test's weights of length 1."""
    lengths = np.linalg.norm(table.weights[:, :-1], axis=1)
    lengths[~table.is_test | (lengths == 0)] = 1
    return table.with_weights(table.weights / lengths[:, None])


def numbers_in(rules: Rules) -> int:
    """What there is to read: weights, thresholds, and the runs of a set."""
    count = sum(len(each.terms) + 1 for rule in rules for each in rule.amounts)
    for left, intervals, _ in (condition for rule in rules for condition in rule.conditions):
        count += len(intervals) if len(intervals[0].sides) > 1 else len(left.terms)
    return count


def length_of(rules: Rules) -> int:
    """What a list is charged for."""
    return numbers_in(rules) + len(rules)


def as_rules(table: Table, columns: Sequence[Source], actions: AnyActions) -> Rules:
    """In the env's units. A term of weight 1 leads, and a fixed amount is shown as it acts."""
    sums = []
    for *weights, constant in table.weights.tolist():
        terms = [
            (weight, source) for weight, source in zip(weights, columns, strict=True) if weight
        ]
        sums.append(Sum(tuple(sorted(terms, key=lambda term: abs(term[0]) != 1)), constant + 0.0))
    rules = []
    for first, after, choice in table.layout.tolist():
        amounts = sums[after : after + table.outputs]
        if isinstance(actions, Amounts):
            bounded = zip(amounts, actions.low, actions.high, strict=True)
            amounts = [
                a if a.terms else Sum((), min(max(a.constant, lo), hi)) for a, lo, hi in bounded
            ]
        rules.append(ShortRule(tuple(map(_above_zero, sums[first:after])), choice, tuple(amounts)))
    return tuple(rules)


def as_table(rules: Sequence[ShortRule], columns: Sequence[Source]) -> Table:
    """The reverse of `as_rules`. A rule with a set of values becomes one for each of its runs."""

    def row(each: Sum, sign: float = 1, shift: float = 0) -> list[float]:
        weights = {source: weight for weight, source in each.terms}
        return [
            *(sign * weights.get(source, 0) for source in columns),
            sign * each.constant + shift,
        ]

    def ways(condition: Condition) -> Iterator[list[list[float]]]:
        runs = [
            [
                row(condition.left, 1 if ">" in sign else -1, _shift(sign, threshold))
                for sign, threshold in interval.sides
            ]
            for interval in condition.intervals
        ]
        if condition.is_negated:
            return (np.negative(tests).tolist() for tests in product(*runs))
        return iter(runs)

    weights, tests, choices = [], [], []
    for conditions, choice, amounts in rules:
        for way in product(*map(ways, conditions)):
            own = [test for run in way for test in run]
            weights += [*own, *map(row, amounts)]
            tests.append(len(own))
            choices.append(choice)
    table = np.reshape(weights, (-1, len(columns) + 1)).astype(float)
    return Table(table, tuple(tests), tuple(choices), len(rules[0].amounts))


def _shift(sign: str, threshold: float) -> float:
    near = _NEAR * (abs(threshold) or 1) * (1 if "=" in sign else -1)
    return near + (-threshold if ">" in sign else threshold)


def _above_zero(each: Sum) -> Condition:
    if each.terms and each.terms[0][0] < 0:
        terms = tuple((-weight, source) for weight, source in each.terms)
        return Condition.where(Sum(terms), "<", each.constant)
    return Condition.where(Sum(each.terms), ">", -each.constant)
