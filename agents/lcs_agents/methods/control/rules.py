"""The policy as it is printed, which is also what acts."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.methods.control.actions import Amounts, AnyActions
from lcs_agents.methods.control.policy import COMPUTED, Policy


def number(value: float) -> str:
    """The shortest text that reads back as the very same number."""
    return repr(value + 0.0).removesuffix(".0")


class Sum(NamedTuple):
    """`terms` are pairs of a weight and an input's number."""

    terms: tuple[tuple[float, int], ...]
    constant: float = 0.0

    def __call__(self, values: Sequence[float]) -> float:
        total = 0.0
        for weight, entry in self.terms:
            total += weight * values[entry]
        return total + self.constant

    def text(self, names: Sequence[str], times: str = " ") -> str:
        parts = [
            (
                weight,
                names[entry] if abs(weight) == 1 else number(abs(weight)) + times + names[entry],
            )
            for weight, entry in self.terms
        ]
        if self.constant or not parts:
            parts.append((self.constant, number(abs(self.constant))))
        (first, start), *rest = parts
        return "-" * (first < 0) + start + "".join(f" {'-+'[w > 0]} {part}" for w, part in rest)


class Condition(NamedTuple):
    left: Sum
    above: bool
    threshold: float

    def __call__(self, values: Sequence[float]) -> bool:
        total = self.left(values)
        return total > self.threshold if self.above else total < self.threshold

    def text(self, names: Sequence[str], times: str = " ") -> str:
        return f"{self.left.text(names, times)} {'<>'[self.above]} {number(self.threshold)}"


class ControlRule(NamedTuple):
    """If all `conditions` hold: the action of index `choice`, or else the `amounts`."""

    conditions: tuple[Condition, ...]
    choice: int
    amounts: tuple[Sum, ...]


@dataclass(frozen=True, repr=False)
class RuleList(Sequence[ControlRule]):
    """The first rule that matches, and whose action is allowed, acts.

    If masks rule out all that match, the first allowed action is taken. Amounts are clipped.
    """

    rules: tuple[ControlRule, ...]
    names: tuple[str, ...]
    actions: AnyActions

    @classmethod
    def of(cls, policy: Policy, names: tuple[str, ...], actions: AnyActions) -> "RuleList":
        rows = [_sum(row) for row in policy.weights.tolist()]
        rules = (
            ControlRule(
                tuple(map(_condition, rows[first:after])),
                choice,
                tuple(_within(rows[after + i], i, actions) for i in range(policy.outputs)),
            )
            for first, after, choice in policy.layout.tolist()
        )
        return cls(tuple(rules), names, actions)

    def fired(self, values: Sequence[float], allowed: Any = None) -> int | None:
        """The place of the rule that acts."""
        for place, (conditions, choice, _) in enumerate(self.rules):
            is_allowed = allowed is None or choice == COMPUTED or allowed[choice]
            if is_allowed and all(condition(values) for condition in conditions):
                return place
        return None

    def act(self, values: Sequence[float], allowed: Any = None) -> Any:
        """The index of a choice, or a list of amounts."""
        place = self.fired(values, allowed)
        if place is None:
            return int(np.argmax(allowed))
        if not isinstance(self.actions, Amounts):
            return self.rules[place].choice
        bounded = zip(self.rules[place].amounts, self.actions.low, self.actions.high, strict=True)
        return [min(max(amount(values), low), high) for amount, low, high in bounded]

    def describe(self, rule: ControlRule) -> str:
        when = " and ".join(condition.text(self.names) for condition in rule.conditions)
        amounts = zip(self.actions.names, rule.amounts, strict=False)
        then = ", ".join(f"{name} = {amount.text(self.names)}" for name, amount in amounts)
        if not when:
            start = "otherwise" if len(self) > 1 else "always"
        else:
            start = f"if {when}" if rule is self.rules[0] else f"else if {when}"
        return f"{start}: {then or self.actions.names[rule.choice]}"

    def __getitem__(self, index: Any) -> Any:
        return self.rules[index]

    def __iter__(self) -> Iterator[ControlRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return "\n".join(map(self.describe, self.rules))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _sum(row: list[float]) -> Sum:
    """A term of weight 1 leads."""
    terms = [(weight, entry) for entry, weight in enumerate(row[:-1]) if weight]
    return Sum(tuple(sorted(terms, key=lambda term: abs(term[0]) != 1)), row[-1])


def _within(amount: Sum, entry: int, actions: Any) -> Sum:
    """A fixed amount is shown as it acts."""
    if amount.terms:
        return amount
    return Sum((), min(max(amount.constant, actions.low[entry]), actions.high[entry]))


def _condition(above_zero: Sum) -> Condition:
    terms, constant = above_zero
    if terms and terms[0][0] < 0:
        return Condition(Sum(tuple((-weight, entry) for weight, entry in terms)), False, constant)
    return Condition(Sum(terms), True, -constant)
